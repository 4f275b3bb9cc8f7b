package model

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/perchplane/perch/sdk/api"
)

// PDF is the media type of the only attachment, besides images, that a Provider is given.
const PDF = "application/pdf"

// Nothing stands for a result or an input that is blank, which some providers refuse.
const Nothing = "(empty)"

var notInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

func (b Binding) origin() string { return b.Provider.Metadata.UID + "/" + b.Model.Name }

// prepared returns the request as every Provider wants it: no text is blank, no message is empty,
// each Carry is its own, and each attachment is an image or a PDF.
func (r *Request) prepared() *Request {
	r = new(*r)
	if isBlank(r.Instructions) {
		r.Instructions = ""
	}
	messages := make([]Message, 0, len(r.Messages))
	for _, message := range r.Messages {
		if message.Carry != nil && message.Carry.Origin != r.origin() {
			message.Carry = nil
		}
		if isBlank(message.Text) {
			message.Text = ""
		}
		message.inlineAttachments()
		if message.Text == "" && len(message.Attachments)+len(message.ToolCalls) == 0 {
			if message.Role == api.RoleAssistant {
				continue
			}
			message.Text = Nothing
		}
		// A name that a model has invented would make a provider refuse the session for good.
		message.ToolCalls = slices.Clone(message.ToolCalls)
		for i, call := range message.ToolCalls {
			name := cmp.Or(notInName.ReplaceAllString(call.Name, "_"), "unnamed")
			message.ToolCalls[i].Name = name[:min(len(name), 64)]
		}
		messages = append(messages, message)
	}
	r.Messages = messages
	return r
}

// inlineAttachments moves files of text into the message's own, where every model can read them.
func (m *Message) inlineAttachments() {
	attachments := m.Attachments
	m.Attachments = nil
	for _, attachment := range attachments {
		content := string(attachment.Data)
		switch {
		case content != "" && (isImage(attachment) || attachment.MediaType == PDF):
			m.Attachments = append(m.Attachments, attachment)
			continue
		case !utf8.ValidString(content):
			content = fmt.Sprintf("(%d bytes that are not text)", len(content))
		}
		if m.Text != "" {
			m.Text += "\n\n"
		}
		m.Text += fmt.Sprintf("<file name=%q type=%q>\n%s\n</file>", attachment.Name, attachment.MediaType, content)
	}
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func isImage(attachment api.Attachment) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, attachment.MediaType)
}

// CallID returns the id of a call if a provider accepts it, and otherwise one that all do, the same each time.
func CallID(id string, accepted *regexp.Regexp) string {
	if accepted.MatchString(id) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("call_%x", sum[:12])
}

// ResultText is the text of a tool's message for a protocol that has no flag for a failure.
func (m Message) ResultText() string {
	if m.IsError {
		return "Error: " + m.Text
	}
	return m.Text
}
