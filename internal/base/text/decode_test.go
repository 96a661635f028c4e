package text

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDecode(t *testing.T) {
	for name, c := range map[string]struct {
		raw, want string
		badLine   int
	}{
		"clean":                         {raw: "a\nå", want: "a\nå"},
		"a mark and CRLF":               {raw: "\uFEFFa\r\nb", want: "a\nb"},
		"UTF-16LE with a pair":          {raw: "\xff\xfea\x00\r\x00\n\x00\x3d\xd8\x00\xde", want: "a\n😀"},
		"UTF-16BE":                      {raw: "\xfe\xff\x00a", want: "a"},
		"UTF-16 with nothing in it":     {raw: "\xff\xfe", want: ""},
		"U+FFFD in UTF-8":               {raw: "\uFEFF\uFFFD", want: "\uFFFD"},
		"joined files":                  {raw: "\uFEFFa\r\n\uFEFFb\r", want: "a\nb\n"},
		"U+FFFD in UTF-16":              {raw: "\xff\xfe\xfd\xff", badLine: 1},
		"a high surrogate alone":        {raw: "\xff\xfe\n\x00\x3d\xd8a\x00", badLine: 2},
		"a low surrogate alone":         {raw: "\xfe\xff\x00a\xde\x00", badLine: 1},
		"UTF-16 that is cut in a pair":  {raw: "\xff\xfea\x00\x3d\xd8", badLine: 1},
		"UTF-16 that is cut in a unit":  {raw: "\xff\xfea\x00b", badLine: 1},
		"UTF-16 with no mark":           {raw: "a\x00b\x00", badLine: 1},
		"a surrogate in UTF-8":          {raw: "a\n\xed\xa0\xbd", badLine: 2},
		"Latin-1 after a mark of UTF-8": {raw: "\uFEFFa\n\xe5", badLine: 2},
	} {
		t.Run(name, func(t *testing.T) {
			data, bad := Decode([]byte(c.raw))
			if c.badLine != 0 {
				require.NotNil(t, bad)
				require.Equal(t, c.badLine, bad.Line)
				return
			}
			require.Nil(t, bad)
			require.Equal(t, c.want, string(data))
		})
	}
}
