package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/manifest"
	"github.com/perchplane/perch/shared/problem"
)

type editorPage struct {
	Kind *kind.Kind
	Text string
	// Version is the resourceVersion that the text is an edit of, and is empty for a new resource.
	Version string
	Back    string
	Fields  []schemaField
	// Withheld says that Text is not what was typed, because that may hold the values of a Secret.
	Withheld bool
	// Review is nil until the text has been sent.
	Review *review
}

// review is what the text would do.
type review struct {
	Mistakes []placedMistake
	Diff     []diffLine
	Outcome  api.Outcome
	// Overtaken says that someone else has edited the resource since the editor was opened.
	Overtaken bool
}

// editor is the editing of one resource, or the writing of a new one.
type editor struct {
	*visit
	page editorPage
	// stored is the zero Object for a new resource, and before its declaration.
	stored api.Object
	before string
}

func (v *visit) openEditor() (*editor, error) {
	of, err := v.kind()
	if err != nil {
		return nil, err
	}
	e := &editor{visit: v, page: editorPage{Kind: of, Fields: fieldsOf(of), Back: pageIn(v.namespace(), of.Plural)}}
	if of.WrittenByPerch {
		return nil, problem.New(http.StatusNotFound, "%s are written by Perch, and cannot be edited", of.PluralName())
	}
	allowed := v.mayCreate(of)
	if v.name() == "" {
		e.page.Text = starter(of, v.namespace())
	} else {
		if e.stored, err = v.subject(); err != nil {
			return nil, err
		}
		if e.before, err = manifest.Declaration(e.stored); err != nil {
			return nil, err
		}
		e.page.Text, e.page.Version, e.page.Back = e.before, e.stored.Metadata.ResourceVersion, pageOf(e.stored.Ref())
		allowed = v.mayWrite(e.stored)
	}
	if !allowed {
		return nil, problem.Forbidden("your role does not let you write this %s", of.Name)
	}
	return e, nil
}

func (e *editor) show() error {
	of := e.page.Kind
	shown := view{
		Template: "editor", Title: "New " + of.Name, Section: sectionOf(of.Plural).Segment, Page: e.page,
		Trail: []link{{titleOf(of), pageIn(e.namespace(), of.Plural)}},
	}
	if e.name() != "" {
		shown.Title, shown.Trail = "Edit "+e.name(), append(shown.Trail, link{e.name(), e.page.Back})
	}
	return e.render(shown)
}

func showEditor(v *visit) error {
	e, err := v.openEditor()
	if err != nil {
		return err
	}
	return e.show()
}

// submitEditor shows what the text would change, and with the action "apply" changes it.
func submitEditor(v *visit) error {
	e, err := v.openEditor()
	if err != nil {
		return err
	}
	text := v.field("text")
	e.page.Review = &review{Overtaken: e.page.Version != v.field("version")}
	manifests, err := manifest.Read("", strings.NewReader(text))
	// The values of a Secret are never sent back. The page's script leaves the typed text where it is.
	if e.page.Withheld = e.page.Kind.Name == api.Secrets.Name || secretKind.MatchString(text); !e.page.Withheld {
		e.page.Text = text
	}
	if err == nil {
		var applied api.Ref
		if applied, err = e.weigh(manifests); applied != (api.Ref{}) {
			return v.redirect(pageOf(applied))
		}
	}
	if mistakes, isMistaken := errors.AsType[manifest.Mistakes](err); isMistaken {
		e.page.Review.Mistakes, e.page.Version = place(mistakes, text, !e.page.Withheld), v.field("version")
		v.refusal = problem.New(http.StatusUnprocessableEntity, "nothing was changed; the mistakes are marked below")
	} else if errors.As(err, &v.refusal) {
		e.page.Review, e.page.Version = nil, v.field("version")
	} else if err != nil {
		return err
	}
	return e.show()
}

// blame marks a refusal in the text. A server's own failure is no mistake of the writer's, and may have left a write.
func blame(written manifest.Manifest, err error) error {
	status := problem.Status(err)
	if status == 0 || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		return err
	}
	return written.Locate(err)
}

// weigh fills in the review, and returns the address of the resource if it has gone on to write it.
func (e *editor) weigh(manifests []manifest.Manifest) (api.Ref, error) {
	if len(manifests) == 0 {
		return api.Ref{}, manifest.Mistakes{{FieldError: api.FieldError{Message: "the text holds no manifest"}}}
	}
	if len(manifests) > 1 {
		const advice = `the editor takes exactly one manifest; "perch apply" takes many`
		return api.Ref{}, manifest.Mistakes{{FieldError: api.FieldError{Message: advice}}}
	}
	written, review := manifests[0], e.page.Review
	wanted, err := e.address(written.Object)
	if err != nil {
		return api.Ref{}, blame(written, err)
	}
	var result api.Object
	put := call{method: http.MethodPut, route: routeOf(wanted.Ref()), query: url.Values{"dryRun": {"true"}}, body: wanted}
	header, err := e.api.do(put, &result)
	if err != nil {
		return api.Ref{}, blame(written, err)
	}
	if review.Outcome = api.Outcome(header.Get(api.HeaderOutcome)); e.name() == "" && review.Outcome != api.Created {
		return api.Ref{}, written.Locate(problem.Invalid("metadata.name", "is taken; edit that %s instead", wanted.Kind))
	}
	if e.field("do") == "apply" && !review.Overtaken {
		put.query = nil
		if _, err := e.api.do(put, nil); err != nil {
			return api.Ref{}, blame(written, err)
		}
		return wanted.Ref(), nil
	}
	after, err := manifest.Declaration(result)
	review.Diff = diffOf(e.before, after)
	return api.Ref{}, err
}

// address keeps a manifest to the resource that the page is about.
func (e *editor) address(object api.Object) (api.Object, error) {
	of, metadata := e.page.Kind, &object.Metadata
	if of.Namespaced() {
		metadata.Namespace = cmp.Or(metadata.Namespace, e.namespace())
	}
	metadata.ResourceVersion = e.page.Version
	switch {
	case object.Kind != of.Name:
		return object, problem.Invalid("kind", "must be %s on this page", of.Name)
	case of.Namespaced() && metadata.Namespace != e.namespace():
		return object, problem.Invalid("metadata.namespace", "must be %s on this page", e.namespace())
	case e.name() != "" && metadata.Name != e.name():
		return object, problem.Invalid("metadata.name", "cannot be changed; create a new %s instead", of.Name)
	}
	return object, nil
}
