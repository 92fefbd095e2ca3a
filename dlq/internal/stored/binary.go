package stored

import (
	"encoding/base64"
	"strconv"

	"github.com/tidwall/gjson"
)

// bytesOf reads a BinaryValue: base64, or what JSON.stringify makes of Node's Buffer
// ({"type":"Buffer","data":[0,255]}) or of a Uint8Array ({"0":0,"1":255}).
func bytesOf(value gjson.Result) (data []byte, ok bool) {
	if value.Type != gjson.JSON {
		data, err := base64.StdEncoding.DecodeString(bodyText(value))
		return data, err == nil && len(data) > 0
	}
	if value.Get("type").Str == "Buffer" {
		value = value.Get("data")
	}
	elements := map[string]gjson.Result{}
	count := 0
	value.ForEach(func(key, element gjson.Result) bool {
		elements[key.String()], count = element, count+1
		return true
	})
	data = make([]byte, count)
	for i := range data {
		// By index, as a tool that sorts keys puts "10" before "2".
		n, err := strconv.ParseUint(elements[strconv.Itoa(i)].Raw, 10, 8)
		if err != nil {
			return nil, false
		}
		data[i] = byte(n)
	}
	return data, count > 0
}
