package notify

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tender-edge/tender/internal/base/problem"
	"github.com/tender-edge/tender/internal/fleet/overview"
)

func TestPayloads(t *testing.T) {
	m := Message{
		ID: "1", Kind: Failing, At: start, Title: "a & b", Details: []string{"why"}, Count: 1, Sites: []string{"a"},
	}
	assert.JSONEq(t, `{"id": "1", "event": "failing", "at": "2026-05-01T00:00:00Z", "title": "a & b",
		"details": ["why"], "count": 1, "sites": ["a"], "fleet": "dir", "text": "a & b\nwhy"}`,
		string(Plain.body(m, "dir")))
	assert.JSONEq(t, `{"text": "a &amp; b", "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": [
		{"type": "header", "text": {"type": "plain_text", "text": "a &amp; b", "emoji": false}},
		{"type": "section", "text": {"type": "plain_text", "text": "why", "emoji": false}},
		{"type": "context", "elements": [{"type": "plain_text", "text": "tender fleet dir", "emoji": false}]}]}`,
		string(Slack.body(m, "dir")))
	assert.JSONEq(t, `{"type": "message", "attachments": [{
		"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": {
		"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
		"body": [
		{"type": "RichTextBlock",
		 "inlines": [{"type": "TextRun", "text": "a & b", "weight": "bolder", "color": "attention"}]},
		{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "why"}]},
		{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "tender fleet dir", "isSubtle": true}]}]}}]}`,
		string(Teams.body(m, "dir")))
}

func TestASitesTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"<!channel> <@U1> @here <at>Ann</at>": "‹!channel› ‹＠U1› ＠here ‹at›Ann‹/at›",
		"[fix](https://a.invalid/x)":          "[fix] (https[:]//a[.]invalid/x)",
		"{{DATE(x)}} a。invalid":               "{ {DATE(x)}} a[.]invalid",
		"pos 1.8.0 failed. Why?":              "pos 1.8.0 failed. Why?",
		"a\nb\u202e":                          `a\nb\u202e`,
	} {
		assert.Equal(t, want, inert(line(text)))
	}
}

func TestPayloadsStayWithinTheLimitsOfSlackAndTeams(t *testing.T) {
	for _, unit := range []string{"&", "<", ".a", "\x00", "😀", `"`} {
		long := strings.Repeat(unit, 100_000)
		m := Message{Title: long, Details: strings.Fields(strings.Repeat(long+" ", 20))}.sealed()
		assert.Less(t, len(Teams.body(m, "dir")), 28_000, unit)
		var sent slackMessage
		require.NoError(t, json.Unmarshal(Slack.body(m, "dir"), &sent))
		for _, block := range sent.Blocks {
			assert.NotEqual(t, "header", block.Type)
			assert.LessOrEqual(t, utf8.RuneCountInString(block.Text.Text), 3000, unit)
		}
	}
}

func TestTheHostChoosesTheFormat(t *testing.T) {
	for host, want := range map[string]Format{
		"hooks.slack.com": Slack, "prod-1.westus.logic.azure.com": Teams,
		"a.b.environment.api.powerplatform.com": Teams,
		"notslack.com":                          Plain, "hooks.slack.com.invalid": Plain,
	} {
		assert.Equal(t, want, formatOf(host), host)
	}
}

func TestNoErrorHasTheURL(t *testing.T) {
	for _, address := range []string{
		"s3cret", "https://s3cret/%zz", "ftp://a.invalid/s3cret", "http://a.invalid/s3cret", "env://s3cret",
		"file://https://a.invalid/s3cret",
	} {
		_, err := NewWebhook(address, "")
		require.True(t, problem.IsUsage(err), address)
		assert.NotContains(t, fmt.Sprint(problem.Split(err)), "s3cret")
	}
	redirecting := httptest.NewServer(http.RedirectHandler("/s3cret/elsewhere", http.StatusFound))
	defer redirecting.Close()
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	for _, server := range []*httptest.Server{redirecting, untrusted, closed} {
		w, err := NewWebhook(server.URL+"/s3cret?sig=s3cret", "")
		require.NoError(t, err)
		err = w.post(t.Context(), Message{}, "")
		require.Error(t, err)
		assert.NotRegexp(t, `s3cret|127\.0`, err.Error())
	}
}

func TestARefusedMessageDoesNotBlockTheNext(t *testing.T) {
	accepted := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if body, _ := io.ReadAll(req.Body); strings.Contains(string(body), "v2") {
			w.WriteHeader(http.StatusForbidden)
		} else {
			accepted <- string(body)
		}
	}))
	defer server.Close()
	webhook, err := NewWebhook(server.URL, "")
	require.NoError(t, err)
	n, err := Open(Options{Webhook: webhook, Note: func(string) {}})
	require.NoError(t, err)
	sites := []*overview.Site{siteIn("a", "RolledBack:v2"), siteIn("b", "RolledBack:v3")}
	require.Error(t, n.Update(t.Context(), &Reading{At: time.Now(), Sites: sites}))
	require.Len(t, accepted, 1)
	require.Equal(t, 1, n.Unsent())
}

func TestAStateFileIsNeverReplacedByMistake(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	for _, content := range []string{"sites: []", `{"format": 2, "fleet": "a"}`, `{"format": 1, "fleet": "b"}`} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := Open(Options{StateFile: path, Fleet: "a"})
		require.ErrorContains(t, err, path)
	}
}

func TestAStateFileOfTheFirstFormatOpensWhole(t *testing.T) {
	content, err := os.ReadFile("testdata/state-1.json")
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "state")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	n, err := Open(Options{StateFile: path, Fleet: "reports"})
	require.NoError(t, err)
	defer n.Close()
	require.NoError(t, n.file.save(n.state))
	assert.JSONEq(t, string(content), string(n.file.saved))
	assert.Equal(t, "1:recovered", (&run{T: t, state: n.state}).play("RolledBack:v2 ok"))
}
