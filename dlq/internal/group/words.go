package group

import "strings"

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

var (
	calendar = set(`Mon Tue Wed Thu Fri Sat Sun Monday Tuesday Wednesday Thursday Friday Saturday Sunday
		Jan Feb Mar Apr May Jun Jul Aug Sep Sept Oct Nov Dec
		January February March April June July August September October November December`)
	zones = set(`AM PM Z UTC GMT BST CET CEST EET EEST IST JST AEST AEDT EST EDT CST CDT MST MDT PST PDT`)

	// units belong to the number before them: 900 ms and 1.2 s are one variable.
	units = set(`ns us µs ms millis millisecond milliseconds s sec secs second seconds m min mins minute minutes
		h hour hours d day days b byte bytes k kb kib mb mib gb gib tb tib %`)

	// wellKnown are names whose digits do not vary.
	wellKnown = set(`sha256 sha384 sha512 aes128 aes256 x509 rs256 hs256 es256 iso8601 iso-8601 rfc3339 latin-1 iso-8859-1
		utf8mb4 int128 log4j2`)

	// codeCues come before a number that names a failure.
	codeCues = set(`http status statuscode httpstatus httpstatuscode code errorcode errcode exitcode responsecode
		errno sqlstate sqlcode winerror`)

	// After quantityCues or before countedThings, 500 is no HTTP status.
	quantityCues = set(`position line column row char index offset begin end size length quantity amount total most least than exceeds limit max maximum
		order product customer sku item user account invoice`)
	countedThings = set(`characters chars items rows records elements`)

	// schemaCues come before a name from the code or the schema, as each name needs its own fix.
	schemaCues = set(`keyerror key field fields attribute property column argument parameter param variable member
		method function class module table relation constraint index type reading missing path`)
	// complaintCues come after such a name, as in "sku is required".
	complaintCues = set(`required defined missing invalid must should empty null`)

	// entityCues come before the name of someone or something that the message was about.
	entityCues = set(`user username login customer account tenant client owner member merchant order product item
		sku id name email file session job device`)

	// outcomes say what happened, so two texts that differ in one are two errors.
	outcomes = set(`true false null nil none undefined nan not no ok on off up down open close full empty busy idle
		valid invalid unknown unavailable available unreachable forbidden unauthorized conflict duplicate timeout
		reset lost broken gone stale corrupt found error failure success overflow underflow mismatch deadlock
		read write get put post patch delete create update insert start stop send receive connect parse
		string str number int integer float bool boolean object array list dict map large small long short`)
)

// IsErrorName reports the name of an exception or an error code, such as KeyError or ECONNRESET.
func IsErrorName(word string) bool {
	for _, suffix := range [...]string{"Error", "Exception", "Fault", "Timeout", "Failure", "NotFound", "Denied", "Exceeded"} {
		if len(word) > len(suffix) && strings.HasSuffix(word, suffix) {
			return true
		}
	}
	const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if strings.Contains(word, "_") {
		return len(word) > 4 && consistsOf(word, capitals+"_")
	}
	return len(word) >= 5 && word[0] == 'E' && consistsOf(word, capitals)
}

// isOutcome also takes participles, such as "refused" and "missing".
func isOutcome(word string) bool {
	word = strings.ToLower(word)
	return outcomes[word] || (len(word) > 5 && (strings.HasSuffix(word, "ed") || strings.HasSuffix(word, "ing")))
}
