package origin

// spring notes the payload's class. Spring Cloud AWS records no error.
func spring(l *Letter, all attributes) {
	if class := all["JavaType"].StringValue; class != "" {
		l.noteLayer(Spring)
		l.fact("Message type", class)
	}
}
