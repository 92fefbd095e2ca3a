package awsx

import (
	"fmt"
	"regexp"
)

// regionName is any label of a host name, as emulators have regions of their own.
var regionName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,62}$`)

// CheckRegion accepts what can be the name of one region.
func CheckRegion(name string) error {
	if !regionName.MatchString(name) {
		return fmt.Errorf("%.80q is not a region's name, such as eu-west-1", name)
	}
	return nil
}
