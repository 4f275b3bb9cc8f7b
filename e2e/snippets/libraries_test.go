package snippets

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/perchplane/perch/e2e/snippets/postgres"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/ec2lib"
	"github.com/perchplane/perch/sdk/k8slib"
	"github.com/perchplane/perch/sdk/pipeline"
	"github.com/perchplane/perch/sdk/pipelinetest"
)

func deploy(ctx pipeline.Context, _ api.None) (string, error) {
	var spec appsv1.DeploymentSpec
	cluster := k8slib.NewClient(pipeline.Secret(ctx, "kubeconfig"))
	web := k8slib.Resource(ctx, cluster, "web", &appsv1.Deployment{Spec: spec})
	live, err := web.Ready(ctx) // an *appsv1.Deployment
	if err != nil {
		return "", err
	}
	return live.Kind, nil
}

func build(ctx pipeline.Context, _ api.None) (string, error) {
	vm := ec2lib.NewMachine(ctx, "builder", ec2lib.Spec{Type: "t4g.small", Image: ec2lib.AmazonLinuxARM})
	if _, err := vm.Ready(ctx); err != nil {
		return "", err
	}
	built, err := pipeline.Exec(ctx, "build", vm, pipeline.Command{Script: "make"})
	return built.Stdout, err
}

type Database struct {
	pipeline.Owned
	object *k8slib.Object[postgres.Cluster]
}

func NewDatabase(
	ctx context.Context, cluster *k8slib.Client, name string, options ...pipeline.ResourceOption,
) *Database {
	object := k8slib.Resource(ctx, cluster, name, &postgres.Cluster{TypeMeta: postgres.Type},
		k8slib.ReadyWhenCondition[postgres.Cluster]("Ready"), k8slib.WithResourceOption[postgres.Cluster](options...))
	return &Database{Owned: object, object: object}
}

func (d *Database) Ready(ctx context.Context) (host string, err error) {
	live, err := d.object.Ready(ctx)
	if err != nil {
		return "", err
	}
	return live.Status.Host, nil
}

func provision(ctx pipeline.Context, _ api.None) (string, error) {
	return NewDatabase(ctx, k8slib.NewClient(pipeline.Secret(ctx, "kubeconfig")), "orders").Ready(ctx)
}

func TestLibraries(t *testing.T) {
	for want, fn := range map[string]func(pipeline.Context, api.None) (string, error){
		"Deployment": deploy, "made": build, "orders.example.com": provision,
	} {
		pipelinetest.Test(t, func(t *testing.T, world *pipelinetest.World) {
			world.Secret("kubeconfig", "any text")
			world.FakeExec("build", func(context.Context, pipelinetest.Exec) (pipeline.ExecResult, error) {
				return pipeline.ExecResult{Stdout: "made"}, nil
			})
			pipelinetest.FakeObject(world, "orders", func(_ context.Context, cluster *postgres.Cluster) error {
				cluster.Status.Host = "orders.example.com"
				return nil
			})
			if got, err := pipelinetest.Run(world, "manual", fn, api.None{}); got != want || err != nil {
				t.Errorf("got %q and error %v, want %q", got, err, want)
			}
			world.AssertNoLeaks()
		})
	}
}
