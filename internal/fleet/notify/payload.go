package notify

import (
	"encoding/json"
	"strings"
	"unicode"

	"github.com/tender-edge/tender/internal/base/term"
)

// Format is the kind of body that a webhook expects.
type Format string

// The formats.
const (
	Slack Format = "slack"
	Teams Format = "teams"
	Plain Format = "json"
)

// body returns the request body for a message about the fleet whose reports are at the given address.
func (f Format) body(m Message, fleet string) []byte {
	lines := []string{inert(m.Title)}
	for _, detail := range m.Details {
		lines = append(lines, inert(detail))
	}
	footer := line("tender fleet " + fleet)
	var body []byte
	// Strings, numbers and times from a clock always encode.
	switch f {
	case Slack:
		body, _ = json.Marshal(slackMessageOf(lines, footer))
	case Teams:
		body, _ = json.Marshal(teamsMessageOf(lines, footer, m.Kind))
	default:
		body, _ = json.Marshal(plainMessage{m, fleet, strings.Join(lines, "\n")})
	}
	return term.SafeJSON(body)
}

type plainMessage struct {
	Message
	Fleet string `json:"fleet"`
	// Text is what the chat programs show that imitate Slack's first webhooks.
	Text string `json:"text"`
}

// inert breaks whatever a chat program could turn into a mention or a link, even in a field for plain text:
// <!channel>, <at>, @here, [text](url), {{DATE()}}, a URL, and a bare host name.
func inert(text string) string {
	text = strings.NewReplacer("<", "‹", ">", "›", "@", "＠", "://", "[:]//", "](", "] (", "{{", "{ {").Replace(text)
	var broken strings.Builder
	runes := []rune(text)
	for i, r := range runes {
		if strings.ContainsRune(".。．｡", r) && i+1 < len(runes) && unicode.IsLetter(runes[i+1]) {
			broken.WriteString("[.]")
		} else {
			broken.WriteRune(r)
		}
	}
	return broken.String()
}

type slackMessage struct {
	// Text is for the notification on a phone or a desktop.
	Text        string       `json:"text"`
	Markdown    bool         `json:"mrkdwn"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
	Blocks      []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type     string      `json:"type"`
	Text     slackText   `json:"text,omitzero"`
	Elements []slackText `json:"elements,omitempty"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

// maxSlackHeader is Slack's limit for a header block, in characters.
const maxSlackHeader = 150

func slackMessageOf(lines []string, footer string) slackMessage {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	plain := func(text string) slackText { return slackText{Type: "plain_text", Text: escape(text)} }
	m := slackMessage{Text: escape(lines[0])}
	for i, text := range lines {
		block := slackBlock{Type: "section", Text: plain(text)}
		if i == 0 && len(block.Text.Text) <= maxSlackHeader {
			block.Type = "header"
		}
		m.Blocks = append(m.Blocks, block)
	}
	m.Blocks = append(m.Blocks, slackBlock{Type: "context", Elements: []slackText{plain(footer)}})
	return m
}

type teamsMessage struct {
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string `json:"contentType"`
	// ContentURL must be there, and must be null.
	ContentURL *string      `json:"contentUrl"`
	Content    adaptiveCard `json:"content"`
}

type adaptiveCard struct {
	Schema  string      `json:"$schema"`
	Type    string      `json:"type"`
	Version string      `json:"version"`
	Body    []cardBlock `json:"body"`
}

// cardBlock is a RichTextBlock. Unlike a TextBlock, it does not read Markdown.
type cardBlock struct {
	Type    string    `json:"type"`
	Inlines []cardRun `json:"inlines"`
}

type cardRun struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Weight   string `json:"weight,omitempty"`
	Color    string `json:"color,omitempty"`
	IsSubtle bool   `json:"isSubtle,omitempty"`
}

func teamsMessageOf(lines []string, footer string, kind Kind) teamsMessage {
	card := adaptiveCard{
		Schema: "http://adaptivecards.io/schemas/adaptive-card.json", Type: "AdaptiveCard", Version: "1.2",
	}
	add := func(run cardRun) {
		run.Type = "TextRun"
		card.Body = append(card.Body, cardBlock{"RichTextBlock", []cardRun{run}})
	}
	color := "attention"
	if kind == Recovered || kind == Ended || kind == Sighted {
		color = "default"
	}
	add(cardRun{Text: lines[0], Weight: "bolder", Color: color})
	for _, text := range lines[1:] {
		add(cardRun{Text: text})
	}
	add(cardRun{Text: footer, IsSubtle: true})
	attachment := teamsAttachment{ContentType: "application/vnd.microsoft.card.adaptive", Content: card}
	return teamsMessage{"message", []teamsAttachment{attachment}}
}
