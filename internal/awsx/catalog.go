package awsx

import (
	"slices"
	"strings"

	"github.com/undlq/undlq/internal/safe"
)

// Explanation says what one of AWS's error codes means.
type Explanation struct {
	Code    string `json:"code"`
	Service string `json:"service"`
	Meaning string `json:"meaning"`
	Fix     string `json:"fix"`
	// Check is a command that confirms the cause. Words in capitals stand for your own values.
	Check string `json:"check"`
	// Aliases are the code's other spellings.
	Aliases []string `json:"aliases,omitempty"`
}

// Catalog lists every code that Explain knows, by service.
func Catalog() []Explanation {
	var all []Explanation
	for _, section := range []struct {
		service string
		entries []entry
	}{
		{"SNS", snsErrors}, {"SQS", sqsErrors}, {"KMS", keyErrors}, {"S3", s3Errors}, {"Lambda", lambdaErrors},
		{"EventBridge", eventErrors}, {"AWS", commonErrors},
	} {
		for _, e := range section.entries {
			names := strings.Fields(e.names)
			all = append(all, Explanation{Code: names[0], Aliases: names[1:], Service: section.service, Meaning: e.meaning, Fix: e.fix, Check: e.check})
		}
	}
	return all
}

// entry is a row of the catalogue; names holds the code and then its aliases.
type entry struct{ names, meaning, fix, check string }

// Explain returns the meanings of a code: several, if several services use it.
// It takes any case and any wire spelling, with or without "Exception".
func Explain(code string) []Explanation {
	wanted := NormalCode(code)
	return slices.DeleteFunc(Catalog(), func(e Explanation) bool {
		return NormalCode(e.Code) != wanted && !slices.ContainsFunc(e.Aliases, func(a string) bool { return NormalCode(a) == wanted })
	})
}

var codePunctuation = strings.NewReplacer(".", "", "_", "", "-", "", " ", "", ":", "")

// NormalCode reduces the spellings of a code to one.
func NormalCode(code string) string {
	code = strings.ToLower(strings.TrimSpace(code))
	code = code[strings.LastIndexByte(code, '#')+1:]
	code, _, _ = strings.Cut(code, ";")
	if _, class, isJava := strings.Cut(code, ".model."); isJava {
		code = class
	}
	code = strings.TrimPrefix(code, "aws.simplequeueservice.")
	code = codePunctuation.Replace(code)
	return strings.TrimSuffix(code, "exception")
}

// explanation picks the meaning that the code has for the service that was called.
func (e *CallError) explanation() (Explanation, bool) {
	service, _, _ := strings.Cut(e.Permission, ":")
	for _, found := range Explain(Code(e.Err)) {
		own := strings.EqualFold(found.Service, service) || (found.Service == "EventBridge" && service == "events")
		if own || found.Service == "KMS" || found.Service == "AWS" {
			return found, true
		}
	}
	return Explanation{}, false
}

// fillIn puts what the error knows into a catalogue's command.
func (e *CallError) fillIn(command string) string {
	resource := ParseARN(e.Resource)
	values := map[string]string{}
	switch bucket, isS3 := strings.CutPrefix(e.Resource, "s3://"); {
	case isS3:
		values["BUCKET"], values["KEY"], _ = strings.Cut(bucket, "/")
	case resource.Service == "sns" && !strings.Contains(resource.Resource, ":"):
		values["TOPIC_ARN"] = e.Resource
	case resource.Service == "sqs":
		values["QUEUE_URL"] = QueueURL(e.Resource)
	case resource.Service == "lambda":
		values["FUNCTION"] = e.Resource
	}
	words := strings.Split(command, " ")
	for i, word := range words {
		if value := values[word]; value != "" {
			words[i] = safe.Shell(value)
		}
	}
	if words[0] == "aws" && words[1] != "configure" && e.Region != "" && !slices.Contains(words, "--region") {
		words = append(words, "--region", safe.Shell(e.Region))
	}
	return strings.Join(words, " ")
}

// QueueURL is the URL that AWS gives the queue with this ARN.
func QueueURL(queueARN string) string {
	queue := ParseARN(queueARN)
	domain := "amazonaws.com"
	switch queue.Partition {
	case "aws-cn":
		domain = "amazonaws.com.cn"
	case "aws-eusc":
		domain = "amazonaws.eu"
	}
	return "https://sqs." + queue.Region + "." + domain + "/" + queue.AccountID + "/" + queue.Resource
}
