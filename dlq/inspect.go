package dlq

import (
	"maps"
	"slices"

	"github.com/undlq/undlq/dlq/dlqtype"
	"github.com/undlq/undlq/dlq/internal/origin"
)

// Reading is what can be read from a message, for display. Its text comes
// from the message, so escape it before drawing it.
type Reading struct {
	// Origin says who dead-lettered the message, such as "sqs", "sns" or "lambda-dlq".
	Origin string
	// Layers names the wrappers and formats recognised, outermost first.
	Layers []string
	// Payload is the text inside every wrapper.
	Payload string
	// JSON means that Payload is valid JSON.
	JSON bool
	// ErrorCode, ErrorText and Stack are the error that travels with the message, if one does.
	ErrorCode string
	ErrorText string
	Stack     string
	// Defect says what is wrong with the payload, if anything is.
	Defect string
	// Facts are details of the origin: a topic, a rule, a decoded S3 key.
	Facts []Fact
	// Attributes holds the message's attributes and its envelope's, by name.
	Attributes []AttributeReading
	// FaultAttributes are patterns for a Rule's DropAttrs that cover the attributes in which a consumer recorded its failure.
	FaultAttributes []string
	// NamedQueue is the queue in which a framework says that the message failed. Anyone can write it, so it is only a suggestion.
	NamedQueue string
}

// Fact is one detail of a Reading, with a Name and a Value.
type Fact = origin.Fact

// AttributeReading is an attribute as text. A binary value is in base64.
type AttributeReading struct {
	Name       string
	DataType   string
	Value      string
	InEnvelope bool
}

// Inspect decodes a message. It calls nothing and changes nothing.
func Inspect(m *dlqtype.Message) Reading {
	letter := origin.Decode(m)
	reading := Reading{Origin: string(letter.Kind), Payload: letter.Payload, JSON: letter.JSON, Facts: letter.Facts, NamedQueue: letter.NamedQueue()}
	for _, layer := range letter.Layers {
		reading.Layers = append(reading.Layers, string(layer))
	}
	if failure := letter.Failure; failure != nil {
		reading.ErrorCode, reading.ErrorText, reading.Stack = failure.Code, failure.Text, failure.Stack
	}
	if letter.Defect != nil {
		reading.Defect = letter.Defect.Text
	}
	attributes := letter.Attributes()
	if len(letter.ErrorAttributes) == 0 { // A redrive leaves out those of AWS anyway.
		reading.FaultAttributes = origin.FaultAttributes(m.MessageAttributes)
	}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		_, own := m.MessageAttributes[name]
		a := attributes[name]
		reading.Attributes = append(reading.Attributes,
			AttributeReading{Name: name, DataType: a.DataType, Value: origin.Text(a), InEnvelope: !own})
	}
	return reading
}
