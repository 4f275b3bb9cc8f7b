package workflow

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/perchplane/perch/internal/mask"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/egress"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/workflow/graph"
)

// reply is the result of a request.
type reply struct {
	Status int `json:"status"`
	// Headers have their names in lower case.
	Headers map[string]string `json:"headers"`
	Body    json.RawMessage   `json:"body"`
}

func (a actions) request(ctx context.Context, c call) (json.RawMessage, error) {
	return c.limited(ctx, func(ctx context.Context) (json.RawMessage, error) {
		var secrets mask.Set
		request, err := a.newRequest(ctx, *c.action.HTTP, &secrets)
		if err != nil {
			return nil, err
		}
		if c.attempt.cutOff && (request.Method == http.MethodPost || request.Method == http.MethodPatch) {
			return nil, errCutOff
		}
		response, err := a.Client.Do(request)
		if cause, isURLError := errors.AsType[*url.Error](err); isURLError {
			// The whole address is left out, since a query may hold what a log should not.
			return nil, &failure{
				error:     fmt.Errorf("%s %s: %s", request.Method, request.Host, secrets.Hide(cause.Err.Error())),
				permanent: errors.Is(err, egress.ErrRefused),
			}
		}
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }()
		return readReply(response, &secrets)
	})
}

func (a actions) newRequest(ctx context.Context, step api.HTTPStep, secrets *mask.Set) (*http.Request, error) {
	method, body, header := http.MethodGet, []byte(step.Body), http.Header{"User-Agent": {"perch"}}
	if text, isText := document.ParseValid(step.Body).(string); isText {
		method, body, header["Content-Type"] = http.MethodPost, []byte(text), []string{"text/plain; charset=utf-8"}
	} else if step.Body != nil {
		method, header["Content-Type"] = http.MethodPost, []string{"application/json"}
	}
	method = cmp.Or(strings.ToUpper(step.Method), method)
	request, err := http.NewRequestWithContext(ctx, method, step.URL, bytes.NewReader(body))
	if err != nil {
		return nil, permanent(err)
	}
	query := url.Values{}
	for name, value := range step.Query {
		query.Set(name, value)
	}
	request.URL.RawQuery = strings.Trim(request.URL.RawQuery+"&"+query.Encode(), "&")
	for _, each := range step.Headers {
		if each.ValueFrom != nil {
			store := a.Services.Resources
			secret, err := store.SecretValue(ctx, store.FindAll, a.run.Self().Namespace, *each.ValueFrom)
			if err != nil {
				return nil, err
			}
			secrets.Add(secret)
			each.Value += strings.TrimSpace(secret)
		}
		request.Header.Add(each.Name, each.Value)
	}
	request.Header.Del("Accept-Encoding") // the client unpacks a reply only if it was the one to ask
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	for name, values := range header {
		if request.Header[name] == nil {
			request.Header[name] = values
		}
	}
	return request, nil
}

func readReply(response *http.Response, secrets *mask.Set) (json.RawMessage, error) {
	mediaType, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // none is plain text
	text, err := readText(response.Body, parameters["charset"])
	if err != nil {
		return nil, err
	}
	status, text := response.StatusCode, secrets.Hide(text)
	if status/100 != 2 {
		return nil, &failure{
			error:     fmt.Errorf("status %d: %s", status, problem.Clip(strings.TrimSpace(text), 500)),
			permanent: status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests,
		}
	}
	result := reply{Status: status, Headers: map[string]string{}, Body: []byte(text)}
	if !strings.HasSuffix(mediaType, "json") || !json.Valid(result.Body) {
		result.Body = document.Marshal(text)
	}
	for name, values := range response.Header {
		result.Headers[strings.ToLower(name)] = secrets.Hide(strings.Join(values, ", "))
	}
	return document.Marshal(result), nil
}

func readText(body io.Reader, encoding string) (string, error) {
	if known, _ := charset.Lookup(encoding); known == nil {
		encoding = "utf-8" // the request has had its effect, and a label such as "binary" does not undo that
	}
	decoded, err := charset.NewReaderLabel(encoding, body)
	if err != nil {
		return "", permanent(err)
	}
	data, err := io.ReadAll(io.LimitReader(decoded, graph.MaxResultBytes+1))
	switch {
	case err != nil:
		return "", failed("read the reply: %w", err)
	case len(data) > graph.MaxResultBytes:
		return "", permanent(fmt.Errorf("the reply is over the limit of %d bytes", graph.MaxResultBytes))
	}
	return strings.TrimPrefix(string(data), "\uFEFF"), nil
}
