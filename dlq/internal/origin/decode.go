package origin

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/undlq/undlq/internal/message"
)

type attributes = map[string]message.Attribute

// attributeDecoders read a message's attributes, and again those of each envelope.
// The first origin and the first failure that they find are kept.
var attributeDecoders = []func(*Letter, attributes){
	lambdaDLQ, scheduler, eventBridgeRule, busSubscriber,
	massTransit, nServiceBusHeaders, symfony, watermill, spring,
	commonErrors,
}

// A bodyDecoder is given valid JSON that contains its marker, which spares
// plain messages any parsing. Markers begin with a rare letter where they can,
// as those are the quickest to look for. A decoder reports whether it recognised
// the document, and may call unwrap to go on with a part of it.
type bodyDecoder struct {
	marker string
	decode func(l *Letter, doc gjson.Result) bool
}

var bodyDecoders = []bodyDecoder{
	{`TopicArn"`, snsEnvelope},
	{`Sns"`, snsEvent},
	{`BatchInfo"`, streamPointer},
	{`Context"`, lambdaDestination},
	{`failedMessages"`, busFailureRecord},
	{`-type"`, busEvent},
	{`TestEvent"`, s3TestEvent},
	{`ws:s3"`, s3Event},
	{`BucketName"`, extendedClient},
	{`NServiceBus.`, nServiceBusWrapper},
	{`urn:message:`, massTransitEnvelope},
	{`_encoding"`, celery},
	{`bs2-`, rebus},
	{`rror`, wrappedByHand},
	{`xception`, wrappedByHand},
}

// Decode reads a message. It never fails: what it cannot read is a Defect.
func Decode(m *message.Message) *Letter { return decode(m, MaxPayload) }

func decode(m *message.Message, inflateRoom int) *Letter {
	l := &Letter{Message: m, Kind: Unknown, Payload: m.Body, inflateRoom: inflateRoom}
	if source := m.SourceARN(); source != "" {
		l.Kind = SQS
		l.fact("Source queue", source)
	}
	l.readAttributes(m.MessageAttributes)
	for l.unwrapOnce() {
		if len(l.wrappers) > MaxLayers {
			l.JSON, l.Defect = false, &tooManyLayers
			return l
		}
	}
	if l.Defect == nil {
		l.Defect = payloadDefect(l)
	}
	return l
}

func (l *Letter) readAttributes(all attributes) {
	if len(all) == 0 {
		return
	}
	for _, decode := range attributeDecoders {
		decode(l, all)
	}
}

// unwrapOnce examines the payload, and reports whether it removed a wrapper.
func (l *Letter) unwrapOnce() bool {
	before := len(l.wrappers)
	l.JSON = false
	switch {
	case nestedTooDeep(l.Payload):
		l.Defect = &tooDeep
	case gjson.Valid(l.Payload):
		l.JSON = true
		for _, d := range bodyDecoders {
			if strings.Contains(l.Payload, d.marker) && d.decode(l, gjson.Parse(l.Payload)) {
				break
			}
		}
	default:
		_ = gzipLayer(l) || zlibLayer(l) || base64Layer(l) || symfonySerialized(l)
	}
	return len(l.wrappers) > before
}

// validJSON is safe on any text: gjson's check recurses once per level.
func validJSON(text string) bool { return !nestedTooDeep(text) && gjson.Valid(text) }

// parse returns the zero Result for text that is not JSON.
func parse(text string) gjson.Result {
	if !validJSON(text) {
		return gjson.Result{}
	}
	return gjson.Parse(text)
}

// noteLayer notes a layer. Attributes and body may both show the same one.
func (l *Letter) noteLayer(kind Kind) {
	if n := len(l.Layers); n == 0 || l.Layers[n-1] != kind || kind == SNS || kind == Base64 || kind == Gzip || kind == Zlib {
		l.Layers = append(l.Layers, kind)
	}
}

// noteOrigin notes an origin, and reports whether it is the one that dead-lettered the message.
func (l *Letter) noteOrigin(kind Kind) bool {
	l.noteLayer(kind)
	if l.Kind != Unknown || len(l.wrappers) > 0 {
		return false
	}
	l.Kind = kind
	return true
}

func (l *Letter) fail(failure Failure) {
	failure.Code, failure.Text = strings.TrimSpace(failure.Code), strings.TrimSpace(failure.Text)
	if l.Failure == nil && (failure.Code != "" || failure.Text != "") {
		found := failure
		l.Failure = &found
	}
}

func (l *Letter) id(label, id string) {
	if id != "" && !slices.Contains(l.IDs, id) {
		l.IDs = append(l.IDs, id)
		l.fact(label, id)
	}
}

func (l *Letter) fact(name, value string) {
	if value == "" {
		return
	}
	if l.Facts == nil {
		l.Facts = make([]Fact, 0, 4)
	}
	l.Facts = append(l.Facts, Fact{Name: name, Value: value})
}

// existingNames keeps the names that are among the attributes.
func existingNames(all attributes, names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		_, ok := all[name]
		return !ok
	})
}
