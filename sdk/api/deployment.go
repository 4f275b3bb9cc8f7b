package api

import (
	"encoding/json"
	"time"
)

// Deployment renders Templates into the namespaces that it selects.
type Deployment = Resource[DeploymentSpec, DeploymentStatus]

// Deployments is the kind of Deployment.
var Deployments = Kind[DeploymentSpec, DeploymentStatus]{Name: "Deployment", Plural: "deployments"}

// DeploymentSpec declares a Deployment.
type DeploymentSpec struct {
	Templates         []string                   `json:"templates" minItems:"1" maxItems:"16" doc:"Templates in this namespace, or shared ones in an ancestor."`
	Values            map[string]json.RawMessage `json:"values,omitempty" doc:"What expressions see as values."`
	NamespaceSelector Selector                   `json:"namespaceSelector" doc:"Picks among the descendants of this namespace; {} picks them all."`
	Overrides         []Override                 `json:"overrides,omitempty" maxItems:"1000" doc:"Other values for some namespaces. Of several that apply, the later wins."`
	Rollout           *RolloutPolicy             `json:"rollout,omitempty" doc:"Has a change of Templates or values go out in batches, each once what the last rendered is Ready."`
}

// Override gives other values to one namespace, or to those that a selector picks.
type Override struct {
	Namespace         string                     `json:"namespace,omitempty" doc:"The full name of one descendant."`
	NamespaceSelector *Selector                  `json:"namespaceSelector,omitempty" doc:"Picks among the namespaces that the Deployment selects."`
	Values            map[string]json.RawMessage `json:"values" doc:"Laid over the Deployment's: mappings are merged, and anything else is replaced."`
}

// RolloutPolicy says how carefully a Deployment spreads a change.
type RolloutPolicy struct {
	BatchSize  int       `json:"batchSize" minimum:"1" maximum:"500" doc:"How many namespaces get the change at a time, in the order of their names."`
	MaxUnready int       `json:"maxUnready,omitempty" minimum:"0" doc:"How many of those that have it may stay unready without holding it up. Less than batchSize."`
	MinReady   *Duration `json:"minReady,omitempty" format:"go-duration" doc:"How long they must stay Ready before it goes on: 10s by default."`
	Timeout    *Duration `json:"timeout,omitempty" format:"go-duration" doc:"How long they may be unready before it counts as halted: 2m by default."`
}

// DeploymentStatus sums up the replicas of a Deployment.
type DeploymentStatus struct {
	Status
	Revision      string `json:"revision,omitempty" doc:"A digest of the Templates and values that the conditions are about."`
	Replicas      int    `json:"replicas" doc:"How many namespaces are selected."`
	ReadyReplicas int    `json:"readyReplicas" doc:"How many of them hold what is rendered now; with spec.rollout, Ready."`

	UndoneRevision string     `json:"undoneRevision,omitempty" doc:"Set after an undo: the revision that the Templates and values give, and that is not used."`
	Batch          *Batch     `json:"batch,omitempty" doc:"The latest batch of a rollout that is not complete."`
	History        []Revision `json:"history,omitempty" doc:"The revisions that an undo can go to, newest first."`
}

// Batch is one step of a rollout.
type Batch struct {
	Number     int       `json:"number" doc:"Counts from 1. It is 0 while no namespace has had to wait for a batch."`
	Namespaces []string  `json:"namespaces,omitempty" doc:"Those that it changes."`
	Ready      bool      `json:"ready" doc:"Whether it and the earlier batches are Ready, but for maxUnready namespaces."`
	Since      time.Time `json:"since" doc:"When it began, or ready last changed."`
}

// Revision is one state of a Deployment's Templates and values.
type Revision struct {
	ID         string        `json:"id" doc:"A digest of them."`
	DeclaredAt time.Time     `json:"declaredAt" doc:"When the Deployment came upon it."`
	State      RevisionState `json:"state" enum:"Rolling,Halted,Complete,Superseded,Undone" doc:"How far it got. Halted means that it will not go on until something is changed. Superseded means that another came before it was complete."`
}

// RevisionState is how far a Revision got.
type RevisionState string

// The states of a Revision.
const (
	RevisionRolling    RevisionState = "Rolling"
	RevisionHalted     RevisionState = "Halted"
	RevisionComplete   RevisionState = "Complete"
	RevisionSuperseded RevisionState = "Superseded"
	RevisionUndone     RevisionState = "Undone"
)

// Rollout is how far a Deployment has come with its Templates and values as they are at this moment.
type Rollout struct {
	Revision string `json:"revision,omitempty" doc:"The revision that it is bringing to its namespaces, or has brought."`
	Phase    Phase  `json:"phase" enum:"Running,Succeeded,Failed" doc:"Failed means that it will not go on until something is changed."`
	Message  string `json:"message" doc:"What is done, and what stands in the way."`
	Previous string `json:"previous,omitempty" doc:"The revision that an undo goes to by default."`
}

// UndoRequest asks for a Deployment to go to another of its revisions.
type UndoRequest struct {
	To string `json:"to,omitempty" maxLength:"64" doc:"The revision, or the start of its id. By default the previous one; name it to make the request safe to repeat."`
}

// Selector matches labels. All of its terms must hold.
type Selector struct {
	MatchLabels      map[string]string `json:"matchLabels,omitempty" maxProperties:"64" doc:"Labels that must have these values."`
	MatchExpressions []Requirement     `json:"matchExpressions,omitempty" maxItems:"64" doc:"Further requirements."`
}

// SelectorOperator is how a Requirement tests a label.
type SelectorOperator string

// The operators of a Requirement.
const (
	In           SelectorOperator = "In"
	NotIn        SelectorOperator = "NotIn"
	Exists       SelectorOperator = "Exists"
	DoesNotExist SelectorOperator = "DoesNotExist"
)

// Requirement is one term of a Selector.
type Requirement struct {
	Key      string           `json:"key" doc:"The label."`
	Operator SelectorOperator `json:"operator" enum:"In,NotIn,Exists,DoesNotExist" doc:"NotIn also holds when the label is missing."`
	Values   []string         `json:"values,omitempty" maxItems:"64" doc:"For In and NotIn."`
}
