package model

import (
	"math"

	"github.com/perchplane/perch/sdk/api"
)

const (
	// bytesPerToken is the usual rule of thumb for English text.
	bytesPerToken = 4
	// imageTokens is about what providers charge for a large image, which they scale down.
	imageTokens = 1600
	// pdfBytesPerToken takes a page for 50 KB and 1,600 tokens.
	pdfBytesPerToken = 32
)

// completeUsage estimates each count that the provider left out, so that no call is free of usage limits.
func completeUsage(request *Request, reply Reply) api.Usage {
	usage := reply.Usage
	usage.InputTokens, usage.OutputTokens = bounded(usage.InputTokens), bounded(usage.OutputTokens)
	if usage.InputTokens == 0 {
		usage.InputTokens, usage.Estimated = request.EstimateTokens(), true
	}
	written := Message{Message: api.Message{Text: reply.Text, ToolCalls: reply.ToolCalls}, Carry: reply.Carry}
	if estimate := written.EstimateTokens(); usage.OutputTokens == 0 && estimate > 0 {
		usage.OutputTokens, usage.Estimated = estimate, true
	}
	usage.CachedTokens = min(bounded(usage.CachedTokens), usage.InputTokens)
	return usage
}

// bounded keeps a count in a range where no session's total can overflow or fall.
func bounded(reported int64) int64 { return min(max(0, reported), math.MaxInt32) }

// EstimateTokens guesses how many input tokens the request takes.
func (r Request) EstimateTokens() int64 {
	total := tokens(len(r.Instructions) + len(r.OutputSchema))
	for _, tool := range r.Tools {
		total += tokens(len(tool.Name) + len(tool.Description) + len(tool.Schema))
	}
	for _, message := range r.Messages {
		total += message.EstimateTokens()
	}
	return total
}

// EstimateTokens guesses how many tokens the message takes.
func (m Message) EstimateTokens() int64 {
	total := tokens(len(m.Text))
	for _, call := range m.ToolCalls {
		total += tokens(len(call.Name) + len(call.Arguments))
	}
	if m.Carry != nil {
		total += tokens(len(m.Carry.Data))
	}
	for _, attachment := range m.Attachments {
		switch {
		case isImage(attachment):
			total += imageTokens
		case attachment.MediaType == PDF:
			total += int64(max(imageTokens, len(attachment.Data)/pdfBytesPerToken))
		default:
			total += tokens(len(attachment.Data))
		}
	}
	return total
}

func tokens(bytes int) int64 { return int64((bytes + bytesPerToken - 1) / bytesPerToken) }
