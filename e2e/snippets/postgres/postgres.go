// Package postgres has the types of the operator that the manual imagines.
package postgres

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Type goes into a Cluster's TypeMeta.
var Type = metav1.TypeMeta{APIVersion: "postgres.example.com/v1", Kind: "Cluster"}

// Cluster is a database.
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Status struct {
		Host string `json:"host,omitempty"`
	} `json:"status,omitzero"`
}
