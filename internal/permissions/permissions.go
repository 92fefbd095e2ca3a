// Package permissions knows which AWS calls each command makes, and writes the least IAM policy for them.
package permissions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Policy keeps every list a list, so that scripts need no special case.
type Policy struct {
	Version   string
	Statement []*Statement
}

// Statement allows actions on resources.
type Statement struct {
	Sid, Effect      string
	Action, Resource []string
	Condition        map[string]map[string][]string `json:",omitempty"`
}

// Limits narrow a policy to named resources.
type Limits struct {
	// Queues and Destinations are ARNs, and Places are BUCKET/PREFIX. None means any.
	Queues, Destinations, Places []string
	// Table is the shared ledger's, if there is one.
	Table string
	// ReadOnly leaves out whatever sends, deletes or moves.
	ReadOnly bool
}

// For returns the policy for the commands named, or with none for read-only use. It fails on a name that is not among Words.
func For(commands []string, limits Limits) (Policy, error) {
	needs, err := needsOf(commands, limits.ReadOnly)
	return limits.policy(needs), err
}

// Commands lists the commands that have a policy, some of two words.
func Commands() []string { return slices.Sorted(maps.Keys(commandNeeds)) }

// Words lists what a name may begin with.
func Words() []string {
	words := []string{"all"}
	for command := range commandNeeds {
		first, _, _ := strings.Cut(command, " ")
		words = append(words, first)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// needsOf takes "move start" as one word or two, and "move" for all its commands.
func needsOf(args []string, readOnly bool) (needs []need, err error) {
	words := strings.Fields(strings.ReplaceAll(strings.Join(args, " "), ",", " "))
	if len(words) == 0 {
		words, readOnly = []string{"all"}, true
	}
	for i := 0; i < len(words); i++ {
		name, known := words[i], false
		if i+1 < len(words) && commandNeeds[name+" "+words[i+1]] != nil {
			name, i = name+" "+words[i+1], i+1
		}
		for _, command := range Commands() {
			// Creating the ledger's table is set-up, and no part of a responder's role.
			if command == name || strings.HasPrefix(command, name+" ") || (name == "all" && command != "ledger create") {
				needs, known = append(needs, commandNeeds[command]...), true
			}
		}
		if !known {
			return nil, fmt.Errorf("there is no policy for %q; choose from %s", name, strings.Join(Words(), ", "))
		}
	}
	return slices.DeleteFunc(needs, func(n need) bool { return readOnly && n.writes }), nil
}

func (l Limits) policy(needs []need) Policy {
	policy := Policy{Version: "2012-10-17", Statement: []*Statement{}}
	bySid := map[string]*Statement{}
	needs = slices.DeleteFunc(needs, func(n need) bool { return n.sid == readLedger.sid && l.Table == "" })
	for _, n := range withDecrypt(needs) {
		statement := bySid[n.sid]
		if statement == nil {
			statement = &Statement{Sid: n.sid, Effect: "Allow", Resource: l.resources(n.scope)}
			bySid[n.sid], policy.Statement = statement, append(policy.Statement, statement)
		}
		statement.Action = union(statement.Action, n.actions...)
		for _, service := range n.via {
			via := union(statement.Condition["StringLike"]["kms:ViaService"], service+".*.amazonaws.com")
			statement.Condition = map[string]map[string][]string{"StringLike": {"kms:ViaService": via}}
		}
	}
	return policy
}

func union(set []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(set, more))))
}

func (l Limits) resources(s scope) (arns []string) {
	places := l.Places
	if len(places) == 0 && s == archiveProbes {
		places = []string{"*"} // No other object may ever be deleted.
	}
	for _, place := range places {
		bucket, _, _ := strings.Cut(place, "/")
		if resource := map[scope]string{archiveBucket: bucket, archiveObjects: place + "/*", archiveProbes: place + "/*_undlq-probe-*"}[s]; resource != "" {
			arns = union(arns, "arn:*:s3:::"+resource)
		}
	}
	switch s {
	case deadLetterQueues:
		arns = l.Queues
	case destinations:
		for _, destination := range l.Destinations {
			// A durable function is invoked at $LATEST, which a policy for the plain ARN does not cover.
			arns = append(arns, destination)
			if _, name, ok := strings.Cut(destination, ":function:"); ok && !strings.ContainsAny(name, ":*") {
				arns = append(arns, destination+":$LATEST")
			}
		}
	case ledgerTable:
		table := cmp.Or(l.Table, "*")
		if !strings.HasPrefix(table, "arn:") {
			table = "arn:*:dynamodb:*:*:table/" + table
		}
		arns = []string{table, table + "/index/*"}
	}
	if len(arns) == 0 {
		return []string{"*"}
	}
	return arns
}
