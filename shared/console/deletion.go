package console

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/namespace"
	"github.com/perchplane/perch/shared/problem"
)

// maxNamesOfKind bounds what the preview of a namespace's deletion lists of each kind.
const maxNamesOfKind = 10

type deletionPage struct {
	heading
	Owned ownership
	// Held is what a Namespace has in it.
	Held []holding
	// Obstacle is why the deletion would be refused.
	Obstacle *api.Problem
}

type holding struct {
	Title string
	api.List[api.Object]
}

func showDeletion(v *visit) error {
	object, err := v.subject()
	if err != nil {
		return err
	}
	page := deletionPage{heading: v.headingOf(object)}
	trial := call{method: http.MethodDelete, route: routeOf(object.Ref()), query: url.Values{"dryRun": {"true"}}}
	if _, err := v.api.do(trial, nil); err != nil && !errors.As(err, &page.Obstacle) {
		return err
	}
	if object.Kind == api.Namespaces.Name {
		page.Held, err = v.heldBy(object.Metadata.Name)
	} else {
		page.Owned, err = v.ownedBy(object)
	}
	if err != nil {
		return err
	}
	shown := v.viewOf(object, "deletion", page)
	shown.Trail = append(shown.Trail, link{object.Metadata.Name, pageOf(object.Ref())})
	shown.Title, shown.Refresh = "Delete "+object.Metadata.Name, 0
	return v.render(shown)
}

func (v *visit) heldBy(name string) ([]holding, error) {
	kinds := keep(kind.All(), func(of *kind.Kind) bool { return v.holds(of.ReadRole, name) })
	held := make([]holding, len(kinds))
	err := forEach(kinds, func(i int, of *kind.Kind) (err error) {
		query := url.Values{}
		if held[i].Title = of.PluralName(); !of.Namespaced() {
			held[i].Title = "Namespaces below it, with all that they hold"
			query.Set("prefix", namespace.DescendantPrefix(name))
		}
		held[i].List, err = list[api.Object](v.api, routeOfAll(of, name), query, maxNamesOfKind)
		return err
	})
	return keep(held, func(some holding) bool { return len(some.Items) > 0 }), err
}

func deleteResource(v *visit) error {
	object, err := v.subject()
	if err != nil {
		return err
	}
	if object.Metadata.UID != v.field("uid") {
		return problem.Conflict("%s has been created anew since the preview; look at it again", object.Ref())
	}
	deletion := call{method: http.MethodDelete, route: routeOf(object.Ref()), query: url.Values{"uid": {v.field("uid")}}}
	if _, err := v.api.do(deletion, nil); err != nil {
		return err
	}
	if object.Kind == api.Namespaces.Name {
		return v.redirect(pageIn(v.home(), api.Namespaces.Plural))
	}
	return v.redirect(pageIn(v.namespace(), kind.Named(object.Kind).Plural))
}
