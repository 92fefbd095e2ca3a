package jq

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/undlq/undlq/dlq/internal/origin"
)

// Canonical is the payload with sorted keys and exact numbers, for comparing
// payloads. One that is not JSON is returned as it is.
func Canonical(l *origin.Letter) string {
	if !l.JSON {
		return l.Payload
	}
	return string(appendCanonical(make([]byte, 0, len(l.Payload)), payloadValue(l)))
}

func appendCanonical(out []byte, v any) []byte {
	switch v := v.(type) {
	case map[string]any:
		out = append(out, '{')
		for i, key := range slices.Sorted(maps.Keys(v)) {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendCanonical(append(AppendScalar(out, key), ':'), v[key])
		}
		return append(out, '}')
	case []any:
		out = append(out, '[')
		for i, element := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = appendCanonical(out, element)
		}
		return append(out, ']')
	case json.Number, float64:
		return append(out, canonicalNumber(string(AppendScalar(nil, v)))...)
	}
	return AppendScalar(out, v)
}

// AppendScalar writes a string, number, boolean or null as jq does.
func AppendScalar(out []byte, v any) []byte {
	if text, ok := v.(string); ok && !strings.ContainsFunc(text, mayNeedEscape) {
		return append(append(append(out, '"'), text...), '"')
	}
	text, _ := gojq.Marshal(v) // It fails for no value that gojq makes.
	return append(out, text...)
}

func mayNeedEscape(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }

// canonicalNumber gives 10.10 and 1.01e1 one spelling, without rounding either.
func canonicalNumber(number string) string {
	const mostZeros = 40
	if !strings.ContainsAny(number, ".eE") && number != "-0" {
		return number
	}
	mantissa, power, scaled := strings.Cut(strings.ToLower(number), "e")
	exponent, err := strconv.ParseInt(power, 10, 31)
	if scaled && err != nil {
		return number
	}
	sign := ""
	if mantissa[0] == '-' {
		sign, mantissa = "-", mantissa[1:]
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	padded := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(padded, "0")
	shift := int(exponent) - len(fraction) + len(padded) - len(digits)
	switch point := len(digits) + shift; {
	case digits == "":
		return "0"
	case shift > mostZeros || point < -mostZeros:
		return sign + digits + "e" + strconv.Itoa(shift)
	case shift >= 0:
		return sign + digits + strings.Repeat("0", shift)
	case point > 0:
		return sign + digits[:point] + "." + digits[point:]
	default:
		return sign + "0." + strings.Repeat("0", -point) + digits
	}
}
