package collective

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/core"
)

// launcher names the variables by which a launcher tells a process its place.
type launcher struct {
	rank, size, localRank string
	job                   []string // those that tell its jobs apart
}

// A launcher that runs inside another comes first, since its processes have the variables of both.
var launchers = []launcher{
	{"RANK", "WORLD_SIZE", "LOCAL_RANK", []string{"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_ADDR", "MASTER_PORT"}},
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", []string{"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
	{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", []string{"PMI_KVSNAME", "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"}},
	// A batch script has SLURM_NTASKS too, but only what srun starts has the size of a step.
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}},
}

// job is a process's place among those that were started together.
type job struct {
	rank, size, localRank int
	name                  string
}

func findJob() (job, error) {
	err := errorf(ErrNoLauncher, "to do without one, use Join, or set RANK, WORLD_SIZE and LOCAL_RANK")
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
	j.name = fmt.Sprint(j.size)
	for _, name := range l.job {
		j.name += "\x00" + os.Getenv(name)
	}
	return j, nil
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
