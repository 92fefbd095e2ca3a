package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/undlq/undlq/tui/internal/ui"
)

// regions are offered when switching. Any other can be typed.
var regions = strings.Fields(`us-east-1 us-east-2 us-west-1 us-west-2 ca-central-1 ca-west-1 mx-central-1 sa-east-1
	eu-west-1 eu-west-2 eu-west-3 eu-central-1 eu-central-2 eu-north-1 eu-south-1 eu-south-2
	ap-south-1 ap-south-2 ap-east-1 ap-northeast-1 ap-northeast-2 ap-northeast-3
	ap-southeast-1 ap-southeast-2 ap-southeast-3 ap-southeast-4 ap-southeast-5 ap-southeast-7
	me-south-1 me-central-1 il-central-1 af-south-1 us-gov-east-1 us-gov-west-1 cn-north-1 cn-northwest-1`)

func (h *home) whyNoSwitching() string {
	if h.app.anyRunActive() {
		return "A run is still going, on this connection. ctrl+o shows it."
	}
	if h.app.options.Practice {
		return "The practice account has one profile and one region."
	}
	return "This program was started with one fixed connection."
}

func (h *home) askProfile() {
	h.app.ask(question{heading: "Switch profile", placeholder: "a profile's name", choices: h.app.options.Profiles,
		accept: func(profile string) error {
			h.switchTo(profile, "")
			return nil
		}})
}

func (h *home) askRegion() {
	h.app.ask(question{heading: "Switch region", placeholder: "a region's name", choices: regions,
		accept: func(region string) error {
			if region == "" {
				return errors.New("type a region's name")
			}
			h.switchTo(h.app.identity.Profile, region)
			return nil
		}})
}

// switchTo keeps the present connection unless the new one can be made.
func (h *home) switchTo(profile, region string) {
	a, oldRegion := h.app, h.app.identity.Region
	h.switching.start(&h.page, func(ctx context.Context) func() {
		engine, config, err := a.options.Connect(ctx, profile, region)
		if err == nil && config.Region == "" {
			engine, config, err = a.options.Connect(ctx, profile, oldRegion)
		}
		return func() {
			switch {
			case err != nil:
				a.say(ui.Bad, "Not switched: "+err.Error())
			case len(a.stack) > 1 || a.anyRunActive():
				a.say(ui.Warn, "Not switched, because you opened another screen meanwhile.")
			default:
				if region != "" {
					a.regions = nil
				}
				a.connect(engine, config, profile)
				a.say(ui.Good, fmt.Sprintf("Switched to %s in %s.", cmp.Or(profile, "the default profile"), config.Region))
			}
		}
	})
}
