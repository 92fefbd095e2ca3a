package sandbox

import "net/http"

func init() {
	register("sts", service{protocol: queryProtocol{}, denied: &Error{Status: http.StatusForbidden, Code: "AccessDenied"}})
	handle("sts", "GetCallerIdentity", (*Sandbox).getCallerIdentity)
}

type callerIdentity struct {
	Account, Arn string
	UserID       string `xml:"UserId"`
}

func (c *call) identity() string {
	return "arn:aws:sts::" + c.Account + ":assumed-role/oncall/" + c.Caller
}

func (*Sandbox) getCallerIdentity(c *call, _ *struct{}) (callerIdentity, error) {
	return callerIdentity{Account: c.Account, Arn: c.identity(), UserID: "AROASANDBOX:" + c.Caller}, nil
}
