package origin

import "github.com/tidwall/gjson"

// celery reads kombu's message, whose body is [args, kwargs, options] in base64.
func celery(l *Letter, doc gjson.Result) bool {
	body := doc.Get("body")
	if body.Type != gjson.String || doc.Get("properties.body_encoding").Str != "base64" {
		return false
	}
	l.noteLayer(Celery)
	l.fact("Task", doc.Get("headers.task").Str)
	l.id("Task ID", doc.Get("headers.id").Str)
	if inner, encoding, ok := decodeBase64(body.Str); ok {
		l.unwrapString(body)
		l.unwrapBase64(inner, encoding)
	}
	return true
}
