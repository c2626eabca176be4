package validate

import "testing"

func TestOpenPathsThatOpenEverything(t *testing.T) {
	t.Parallel()
	runFixCases(t, []fixCase{{
		name:     "every depth",
		faulty:   withIssuer(goodIssuer, "openPaths: ['/**']", ""),
		fixed:    withIssuer(goodIssuer, "openPaths: ['/public/**']", ""),
		want:     "warning bypass-all defaults.auth.openPaths",
		wantText: "without a token",
	}})
}
