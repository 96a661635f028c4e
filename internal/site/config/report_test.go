package config

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReportToken(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		// want is "" if the file is refused.
		want string
	}{
		"a token":                {"hunter2", "hunter2"},
		"white space around it":  {" \thunter2\r\n\n", "hunter2"},
		"a byte-order mark":      {"\uFEFFhunter2\r\n", "hunter2"},
		"bytes that are no text": {"hunter2\xe9\n", "hunter2\xe9"},
		"an empty file":          {"\n", ""},
		"two words":              {"Bearer hunter2", ""},
		"UTF-16":                 {"\xff\xfeh\x00i\x00", ""},
	} {
		t.Run(name, func(t *testing.T) {
			file := writeConfig(t, "site: a\nreport: {url: 'https://hooks.invalid/', tokenFile: token}")
			writeBeside(t, file, "token", c.content)
			cfg, err := Load(file)
			require.NoError(t, err)

			token, err := cfg.Report.Token()
			require.Equal(t, c.want, token)
			if c.want != "" {
				require.NoError(t, err)
				return
			}
			var bad *Error
			require.ErrorAs(t, err, &bad)
			require.Equal(t, file+":2", bad.Where)
			require.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestAnErrorLeavesOutThePathOfAMissingTokenFile(t *testing.T) {
	cfg, err := Load(writeConfig(t, "site: a\nreport: {url: 'https://hooks.invalid/', tokenFile: hunter2}"))
	require.NoError(t, err)
	_, err = cfg.Report.Token()
	require.ErrorContains(t, err, syscall.ENOENT.Error())
	require.NotContains(t, err.Error(), "hunter2")
}
