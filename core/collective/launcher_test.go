package collective

import (
	"cmp"
	"crypto/rand"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// jobFrom is findJob where variables are the only ones of any launcher.
func jobFrom(t *testing.T, variables string) (job, error) {
	t.Helper()
	for name := range strings.FieldsSeq("MASTER_PORT PMIX_NAMESPACE OMPI_MCA_ess_base_jobid PMI_FD PMI_KVSNAME SLURM_JOB_ID SLURM_STEP_ID") {
		t.Setenv(name, "")
	}
	for _, l := range launchers {
		for _, name := range append([]string{l.rank, l.size, l.localRank, cmp.Or(l.localSize, l.size)}, l.more...) {
			t.Setenv(name, "")
		}
	}
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return findJob()
}

const (
	srun     = "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0 "
	torchrun = "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 "
)

func TestTheInnermostLauncherGivesThePlace(t *testing.T) {
	for variables, want := range map[string][3]int{
		srun:            {1, 2, 0},
		srun + torchrun: {5, 8, 1},
		srun + "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=2": {3, 4, 2},
		srun + "PMI_RANK=3 PMI_SIZE=6 MPI_LOCALRANKID=1":                                    {3, 6, 1},
		srun + "PMI_RANK=1 PMI_SIZE=2":                                                      {1, 2, 0},
	} {
		j, err := jobFrom(t, variables)
		require.NoError(t, err, variables)
		assert.Equal(t, want, [3]int{j.rank, j.size, j.localRank}, variables)
	}
}

func TestBadVariablesAreNamed(t *testing.T) {
	for variables, want := range map[string]string{
		"":                                 ErrNoLauncher.Error(),
		"SLURM_PROCID=0 SLURM_LOCALID=0":   ErrNoLauncher.Error(), // a batch script
		"RANK=1 WORLD_SIZE=2":              "RANK and WORLD_SIZE are set, but LOCAL_RANK is not",
		torchrun + "RANK=-1":               `RANK is "-1", which is not a count`,
		torchrun + "LOCAL_RANK=one":        `LOCAL_RANK is "one"`,
		torchrun + "WORLD_SIZE=5":          "RANK is 5, and WORLD_SIZE 5",
		torchrun + "WORLD_SIZE=4294967304": `WORLD_SIZE is "4294967304"`,
	} {
		_, err := jobFrom(t, variables)
		assert.ErrorContains(t, err, want, variables)
	}
}

func TestJobsThatShareAFolderHaveFoldersOfTheirOwn(t *testing.T) {
	folders := map[folder]bool{}
	for _, variables := range []string{
		srun + "SLURM_JOB_ID=1 SLURM_STEP_ID=11", srun + "SLURM_JOB_ID=11 SLURM_STEP_ID=1", srun + "SLURM_JOB_ID=11 SLURM_STEP_ID=2",
		torchrun + "MASTER_PORT=29500", torchrun + "MASTER_PORT=29501", torchrun + "MASTER_PORT=29500 TORCHELASTIC_RUN_ID=a",
		torchrun + "MASTER_PORT=29500 LOCAL_WORLD_SIZE=8", // which is the same only on this machine
	} {
		j, err := jobFrom(t, variables)
		require.NoError(t, err)
		assert.True(t, j.named, variables)
		assert.NotContains(t, folders, folderOf("", j.name), variables)
		folders[folderOf("", j.name)] = true
	}
}

func TestTheSchedulersJobIsNoNameForWhatRunsInsideIt(t *testing.T) {
	for _, variables := range []string{
		srun, torchrun, "PMI_RANK=3 PMI_SIZE=6 MPI_LOCALRANKID=1", "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=2",
	} {
		j, err := jobFrom(t, "SLURM_JOB_ID=7 "+variables)
		require.NoError(t, err)
		assert.False(t, j.named, variables)
	}
}

func TestARankThatIsAheadDoesNotGetTheLastGroupsID(t *testing.T) {
	d := folderOf(t.TempDir(), "job")
	var first, second ID
	copy(first[:], rand.Text())
	copy(second[:], rand.Text())
	_, stop, err := d.answer(t.Context(), first)
	require.NoError(t, err)
	got, err := d.ask(t.Context())
	require.NoError(t, err)
	require.Equal(t, first, got)

	var next sync.WaitGroup
	next.Go(func() { got, err = d.ask(t.Context()) })
	time.Sleep(200 * time.Millisecond) // rank 0 is still in its first join
	stop()
	_, stop, answerErr := d.answer(t.Context(), second)
	require.NoError(t, answerErr)
	defer stop()
	next.Wait()
	require.NoError(t, err)
	assert.Equal(t, second, got)
}

func TestTorchrunOnSeveralMachinesNeedsNoFolder(t *testing.T) {
	for variables, want := range map[string]string{
		"LOCAL_WORLD_SIZE=8 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500": "",
		"LOCAL_WORLD_SIZE=4 MASTER_ADDR=127.0.0.1 MASTER_PORT=29500": "127.0.0.1:29501",
		"LOCAL_WORLD_SIZE=4 MASTER_ADDR=::1 MASTER_PORT=29500":       "[::1]:29501",
	} {
		j, err := jobFrom(t, torchrun+variables)
		require.NoError(t, err)
		address, err := j.masterAddress()
		require.NoError(t, err)
		assert.Equal(t, want, address)
	}
}
