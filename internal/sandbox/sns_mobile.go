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

type mobileSet struct{ off map[string]bool }

// TurnOff disables the push endpoint or application with this ARN, or opts a phone number out. All others exist and are on.
func (sb *Sandbox) TurnOff(arnOrNumber string) {
	defer sb.lock()()
	set := state[mobileSet](sb)
	if set.off == nil {
		set.off = map[string]bool{}
	}
	set.off[arnOrNumber] = true
}

type mobileInput struct {
	EndpointArn, PlatformApplicationArn string
	PhoneNumber                         string `form:"phoneNumber"`
}

func (sb *Sandbox) getPushAttributes(_ *call, in *mobileInput) (attributesOutput, error) {
	off := state[mobileSet](sb).off[cmp.Or(in.EndpointArn, in.PlatformApplicationArn)]
	return attributeRows(map[string]string{"Enabled": strconv.FormatBool(!off)}), nil
}

type optOutOutput struct {
	OptedOut bool `xml:"isOptedOut"`
}

func (sb *Sandbox) checkOptOut(_ *call, in *mobileInput) (optOutOutput, error) {
	return optOutOutput{state[mobileSet](sb).off[in.PhoneNumber]}, nil
}
