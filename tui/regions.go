package tui

import (
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/doctor"
)

// connection is the present login in one region.
type connection struct {
	engine *dlq.Engine
	aws    aws.Config
	doctor *doctor.Doctor
}

// followRegion makes the screens that open from now on work in a queue's region, if several are listed. The ARN alone would not do:
// a ledger table, a destination or a log group that is given by name must be that of the queue's region.
func (a *app) followRegion(queue string) {
	region := awsx.RegionOf(queue)
	if len(a.regions) == 0 || region == "" || region == a.aws.Region {
		return
	}
	a.connections[a.aws.Region] = a.connection
	there, known := a.connections[region]
	if !known {
		config := a.aws.Copy()
		config.Region = region
		there = connection{a.engine.In(region), config, doctor.New(config)}
	}
	a.connection, a.identity.Region = there, region
}
