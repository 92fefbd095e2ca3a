package sandbox

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
)

func init() {
	register("iam", service{protocol: queryProtocol{}, denied: &Error{Status: http.StatusForbidden, Code: "AccessDenied"}})
	onRole := func(name string, answer func(role Role, name string) iamOutput) {
		handle("iam", name, func(sb *Sandbox, _ *call, in *iamInput) (iamOutput, error) {
			name := cmp.Or(in.RoleName, path.Base(in.PolicyArn))
			role, found := sb.roles[name]
			if !found {
				return iamOutput{}, errorf(http.StatusNotFound, "NoSuchEntity", "The role or policy %s cannot be found.", name)
			}
			return answer(role, name), nil
		})
	}
	onRole("GetRole", func(r Role, _ string) iamOutput { return iamOutput{Trust: url.PathEscape(r.Trust)} })
	onRole("GetRolePolicy", func(r Role, _ string) iamOutput { return iamOutput{PolicyDocument: url.PathEscape(r.Inline)} })
	onRole("GetPolicy", func(Role, string) iamOutput { return iamOutput{Version: "v1"} })
	onRole("GetPolicyVersion", func(r Role, _ string) iamOutput { return iamOutput{Document: url.PathEscape(r.Attached)} })
	onRole("ListRolePolicies", func(r Role, name string) (out iamOutput) {
		if r.Inline != "" {
			out.PolicyName = name
		}
		return out
	})
	onRole("ListAttachedRolePolicies", func(r Role, name string) (out iamOutput) {
		if r.Attached != "" {
			out.Attached = []attachedPolicy{{iamARN("policy/" + name)}}
		}
		return out
	})
}

// Role is an IAM role's policies: at most one inline and one attached, both named as the role is.
type Role struct{ Trust, Inline, Attached string }

// CreateRole returns the role's ARN. The role is described, and authorizes nothing.
func (sb *Sandbox) CreateRole(name string, role Role) string {
	defer sb.lock()()
	sb.roles[name] = role
	return iamARN("role/" + name)
}

func iamARN(resource string) string { return "arn:aws:iam::" + Account + ":" + resource }

type iamInput struct{ RoleName, PolicyArn string }

func (in *iamInput) describe(_ *Sandbox, c *call) {
	c.Resource = cmp.Or(in.PolicyArn, iamARN("role/"+in.RoleName))
}

type attachedPolicy struct{ PolicyArn string }

// iamOutput has a field for each call's answer.
type iamOutput struct {
	Trust          string           `xml:"Role>AssumeRolePolicyDocument,omitempty"`
	PolicyName     string           `xml:"PolicyNames>member,omitempty"`
	PolicyDocument string           `xml:",omitempty"`
	Attached       []attachedPolicy `xml:"AttachedPolicies>member"`
	Version        string           `xml:"Policy>DefaultVersionId,omitempty"`
	Document       string           `xml:"PolicyVersion>Document,omitempty"`
}
