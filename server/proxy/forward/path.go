package forward

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// KeepEscapes escapes the bytes of a parsed path that a URL may not hold, such as |.
// With one of those, Go would encode the whole path anew, and so turn %2F into a slash.
func KeepEscapes(target *url.URL) {
	var escaped strings.Builder
	for _, b := range []byte(target.RawPath) {
		if config.IsAlphanumeric(rune(b)) || strings.IndexByte("%/-._~!$&'()*+,;=:@[]", b) >= 0 {
			escaped.WriteByte(b)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
	}
	target.RawPath = escaped.String()
}
