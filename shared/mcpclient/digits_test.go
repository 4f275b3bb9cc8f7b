package mcpclient

import (
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/perchplane/perch/shared/document"
)

func TestAResultKeepsItsDigitsInEachKindOfBody(t *testing.T) {
	const result = `"result": {"content": [], "structuredContent": {"id": 9007199254740993}}}`
	for name, body := range map[string]string{
		"one message": "{\"id\": 1,\n\n" + result,
		"events": ": ping\r\n\r\ndata: {\"method\": \"notifications/progress\"}\r\n\r\n" +
			"id: 2\r\ndata: {\"id\": 1,\r\ndata:" + result + "\r\n\r\ndata: {\"cut",
		"an event with no end": `data: {"id": 1, ` + result,
	} {
		answer, err := Decode[mcp.CallToolResult](resultIn([]byte(body)))
		if err != nil || string(document.Marshal(answer.StructuredContent)) != `{"id":9007199254740993}` {
			t.Errorf("%s: got %+v, %v", name, answer, err)
		}
	}
}

func TestAStoredSchemaKeepsItsDigits(t *testing.T) {
	const schema = `{"maximum":9223372036854775807}`
	listed, err := Decode[mcp.ListToolsResult]([]byte(`{"tools": [{"name": "a", "inputSchema": ` + schema + `}]}`))
	if err != nil {
		t.Fatal(err)
	}
	stored, err := DecodeTools(document.Marshal(listed.Tools))
	if err != nil || string(document.Marshal(stored[0].InputSchema)) != schema {
		t.Errorf("got %s, %v", document.Marshal(stored), err)
	}
}
