package dest

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/undlq/undlq/internal/message"
)

const (
	maxSubject = 100
	maxGroupID = 128
)

// checkContent finds what a queue or topic would refuse. Left to AWS, some of
// it would fail the whole batch, and bytes that are not UTF-8 would be changed on the way.
func (d *Delivery) checkContent() error {
	toQueue := d.To.Kind == Queue
	switch {
	case d.Body == "":
		return fmt.Errorf("the body is empty, which a %s refuses", d.To.Kind)
	case toQueue && !message.QueueText(d.Body), !toQueue && !utf8.ValidString(d.Body):
		return fmt.Errorf("the body has characters that a %s refuses, such as control characters or bytes that are not UTF-8", d.To.Kind)
	case toQueue && len(d.Attributes) > message.MaxAttributes:
		return fmt.Errorf("the message has %d attributes, and a queue takes %d", len(d.Attributes), message.MaxAttributes)
	case utf8.RuneCountInString(d.Subject) > maxSubject, strings.ContainsFunc(d.Subject, unicode.IsControl):
		return fmt.Errorf("the subject is longer than %d characters or has a control character, which SNS refuses", maxSubject)
	case len(d.GroupID) > maxGroupID, strings.ContainsFunc(d.GroupID, func(r rune) bool { return r <= ' ' || r > '~' }):
		return fmt.Errorf("the group ID is not %d or fewer letters, digits and punctuation marks", maxGroupID)
	}
	for name, a := range d.Attributes {
		if err := checkAttribute(name, a, toQueue); err != nil {
			return fmt.Errorf("the attribute %.64q %w, which a %s refuses", name, err, d.To.Kind)
		}
	}
	return nil
}

func checkAttribute(name string, a message.Attribute, toQueue bool) error {
	base, _, _ := strings.Cut(a.DataType, ".")
	switch {
	case base != "String" && base != "Number" && base != "Binary":
		return errors.New("has an unknown type")
	case a.IsBinary() && len(a.BinaryValue) == 0, !a.IsBinary() && a.StringValue == "":
		return errors.New("is empty")
	case !message.QueueText(a.StringValue):
		return errors.New("has a control character or bytes that are not UTF-8")
	case toQueue: // For any other mistake, SQS fails only this entry.
		return nil
	case !message.ValidAttributeName(name) && !strings.HasPrefix(name, "AWS."): // SNS has attributes of its own for SMS and push.
		return errors.New("has an invalid name")
	case base == "Number" && !message.IsNumber(a.StringValue):
		return errors.New("is not a number")
	case strings.ContainsFunc(a.StringValue, func(r rune) bool { return r > 0xFFFF }):
		return errors.New("has a character above U+FFFF")
	}
	return nil
}
