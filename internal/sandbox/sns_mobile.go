package sandbox

import (
	"cmp"
	"strconv"
)

func init() {
	handle("sns", "GetEndpointAttributes", (*Sandbox).getPushAttributes)
	handle("sns", "GetPlatformApplicationAttributes", (*Sandbox).getPushAttributes)
	handle("sns", "CheckIfPhoneNumberIsOptedOut", (*Sandbox).checkOptOut)
}

// TurnOff disables the push endpoint or application with this ARN, or opts a phone number out. All others exist and are on.
func (sb *Sandbox) TurnOff(arnOrNumber string) {
	defer sb.lock()()
	sb.turnedOff[arnOrNumber] = true
}

type mobileInput struct {
	EndpointArn, PlatformApplicationArn string
	PhoneNumber                         string `json:"phoneNumber"`
}

func (sb *Sandbox) getPushAttributes(_ *call, in *mobileInput) (attributesOutput, error) {
	off := sb.turnedOff[cmp.Or(in.EndpointArn, in.PlatformApplicationArn)]
	return attributeRows(map[string]string{"Enabled": strconv.FormatBool(!off)}), nil
}

type optOutOutput struct {
	OptedOut bool `xml:"isOptedOut"`
}

func (sb *Sandbox) checkOptOut(_ *call, in *mobileInput) (optOutOutput, error) {
	return optOutOutput{sb.turnedOff[in.PhoneNumber]}, nil
}
