package setting

import (
	"errors"
	"time"
)

// ParseHandlerTimeout reads how long a trial's handler may take over one message.
func ParseHandlerTimeout(text string) (time.Duration, error) {
	span, err := ParseTimeout(text)
	if err == nil && span == 0 {
		return 0, errors.New("the handler needs some time; give a duration such as 45s")
	}
	return span, err
}
