package collective

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/core"
)

// launcher names the variables by which a launcher tells a process its place.
type launcher struct {
	rank, size, localRank string
	localSize             string        // may be unset
	name                  func() string // returns what tells its job apart from all that run beside it, or ""
	more                  []string      // variables that are the same throughout a job, and are no name on their own
}

// A launcher that runs inside another comes first, since its processes have the variables of both.
var launchers = []launcher{
	{"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", variables("MASTER_PORT"), []string{"MASTER_ADDR", "TORCHELASTIC_RUN_ID"}},
	{
		"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE",
		func() string { return cmp.Or(os.Getenv("PMIX_NAMESPACE"), os.Getenv("OMPI_MCA_ess_base_jobid")) },
		[]string{"OMPI_MCA_orte_precondition_transports"}, // before release 5 a job's number has only 16 bits of its own
	},
	{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", func() string { return cmp.Or(hydraJob(), os.Getenv("PMI_KVSNAME")) }, nil},
	// A batch script has SLURM_NTASKS too, but only what srun starts has the size of a step.
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "", variables("SLURM_JOB_ID", "SLURM_STEP_ID"), []string{"SLURM_CLUSTER_NAME"}},
}

// variables names a job by variables, all of which must be set.
func variables(names ...string) func() string {
	return func() (name string) {
		for _, variable := range names {
			if os.Getenv(variable) == "" {
				return ""
			}
			name += os.Getenv(variable) + "\x00"
		}
		return name
	}
}

// job is a process's place among those that were started together.
type job struct {
	rank, size, localRank int
	name                  string
	named                 bool // no other job has the name
}

func findJob() (job, error) {
	err := errorf(ErrNoLauncher, "to do without one, use Join, or set RANK, WORLD_SIZE, LOCAL_RANK and a MASTER_PORT of the job's own")
	for _, l := range launchers {
		switch {
		case os.Getenv(l.rank) == "" || os.Getenv(l.size) == "":
		case os.Getenv(l.localRank) != "":
			return l.read()
		default: // srun sets a part of MPICH's, so a later launcher may still be complete
			err = errorf(core.ErrArgument, "%s and %s are set, but %s is not", l.rank, l.size, l.localRank)
		}
	}
	return job{}, err
}

func (l launcher) read() (j job, err error) {
	if j.size, err = number(l.size); err != nil {
		return j, err
	}
	if j.rank, err = number(l.rank); err != nil {
		return j, err
	}
	if j.localRank, err = number(l.localRank); err != nil {
		return j, err
	}
	if j.rank >= j.size {
		return j, errorf(core.ErrRange, "%s is %d, and %s %d", l.rank, j.rank, l.size, j.size)
	}
	name := l.name()
	j.name, j.named = fmt.Sprint(j.size, "\x00", name), name != ""
	for _, variable := range l.more {
		j.name += "\x00" + os.Getenv(variable)
	}
	if l.onOneMachine(j) { // a port or a process's number is unique only there, and others may mount the folder
		j.name += "\x00" + thisNetwork()
	}
	return j, nil
}

func (l launcher) onOneMachine(j job) bool {
	if here, err := number(l.localSize); err == nil {
		return here == j.size
	}
	master := os.Getenv("MASTER_ADDR")
	return slices.Contains(l.more, "MASTER_ADDR") && (master == "localhost" || net.ParseIP(master).IsLoopback())
}

func number(variable string) (int, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(os.Getenv(variable)), 10, 31)
	if err != nil {
		return 0, errorf(core.ErrArgument, "%s is %q, which is not a count", variable, os.Getenv(variable))
	}
	return int(n), nil
}

// masterAddress returns where rank 0 is to listen if torchrun has started the job on several machines, and otherwise "".
func (j job) masterAddress() (string, error) {
	host := os.Getenv("MASTER_ADDR")
	if host == "" || os.Getenv("LOCAL_WORLD_SIZE") == "" {
		return "", nil
	}
	here, err := number("LOCAL_WORLD_SIZE")
	if err != nil || here == j.size {
		return "", err
	}
	port, err := number("MASTER_PORT")
	if err == nil && port >= 65535 {
		err = errorf(core.ErrRange, "MASTER_PORT is %d, and the group needs the port after it", port)
	}
	return net.JoinHostPort(host, strconv.Itoa(port+1)), err // torchrun has the port itself
}
