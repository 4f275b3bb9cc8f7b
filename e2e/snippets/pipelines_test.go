// Package snippets has each block of Go in the manual, word for word, with what it takes to run it.
package snippets

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/ec2lib"
	"github.com/perchplane/perch/sdk/pipeline"
	"github.com/perchplane/perch/sdk/pipelinetest"
)

// These two take a process over, so they are only compiled.
var _, _ = main, mainOfRelease

func main() {
	pipeline.Main("survey", func(ctx pipeline.Context, _ struct{}) (string, error) {
		builder := pipeline.AttachAgent(ctx, "builder") // from: perch machine add builder
		disks, err := pipeline.Exec(ctx, "disks", builder, pipeline.Command{Args: []string{"df", "-h"}})
		if err != nil {
			return "", err
		}
		report := pipeline.NewArtifact(ctx, "disks", pipeline.FromBytes([]byte(disks.Stdout)), pipeline.Replace())
		return "stored", pipeline.ToStand(ctx, report, pipeline.KeepFor(24*time.Hour))
	})
}

type Params struct{ Branch string }

func release(_ pipeline.Context, given Params) (string, error) { return given.Branch, nil }

func mainOfRelease() {
	pipeline.Main("release", release,
		pipeline.Describe("Builds and ships the main branch."),
		pipeline.Concurrency(api.ConcurrencyQueue),
		pipeline.OnCron("nightly", "0 3 * * *", "Europe/Berlin", Params{Branch: "main"}),
	)
}

type params struct{ Keep time.Duration }

func nightly(ctx pipeline.Context, given params) (string, error) {
	vm := ec2lib.NewMachine(ctx, "builder", ec2lib.Spec{Type: "t4g.small", Image: ec2lib.AmazonLinuxARM})
	built, err := pipeline.Exec(ctx, "build", vm, pipeline.Command{Script: "make"})
	if err != nil {
		return "", err
	}
	upload := func(context.Context) (string, error) { return built.Stdout, nil }
	version, err := pipeline.Step(ctx, "upload", upload, pipeline.Retry{Attempts: 2})
	if err != nil {
		return "", err
	}
	report := pipeline.NewArtifact(ctx, "report", pipeline.FromBytes([]byte(version)))
	return version, pipeline.ToStand(ctx, report, pipeline.KeepFor(given.Keep))
}

func TestNightly(t *testing.T) {
	pipelinetest.Test(t, func(t *testing.T, world *pipelinetest.World) {
		world.CrashAtEveryStep()
		world.FakeExec("build", func(context.Context, pipelinetest.Exec) (pipeline.ExecResult, error) {
			return pipeline.ExecResult{Stdout: "v1.2.3"}, nil
		})
		world.Fail("upload", errors.New("503")) // the first attempt

		version, err := pipelinetest.Run(world, "nightly", nightly, params{Keep: time.Hour})
		if err != nil || version != "v1.2.3" {
			t.Fatal(version, err)
		}
		world.AssertNoLeaks("Artifact/report")
		world.Advance(time.Hour)
		world.AssertNoLeaks()
	})
}
