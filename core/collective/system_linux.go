package collective

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// thisMachine tells machines apart as NCCL does. What cannot be read is left out.
func thisMachine() string {
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return name + " " + strings.TrimSpace(string(boot))
}

// thisNetwork tells apart the places in which a port can be held: machines, and containers with a network of their own.
func thisNetwork() string {
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return thisMachine() + " " + namespace
}

// hydraJob names a job of MPICH's mpirun, which sets no variable that does, or returns "". A rank has a socket to mpirun's helper on
// its machine, whose arguments give the port that mpirun holds. Asking through the socket would oblige the rank to sign off as MPI does.
func hydraJob() string {
	fd, err := strconv.Atoi(os.Getenv("PMI_FD"))
	if err != nil {
		return ""
	}
	helper := os.Getppid() // where a wrapper has closed the socket
	if peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
		helper = int(peer.Pid)
	}
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", helper)) // without it the job has no name
	args := strings.Split(string(line), "\x00")
	value := func(flag string) string {
		if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
			return args[i+1]
		}
		return ""
	}
	if value("--control-port") == "" {
		return ""
	}
	return value("--control-port") + " " + value("--pgid")
}

// stopListening wakes the thread of NCCL's that is listening at an address, which then closes its socket and ends.
// NCCL has no call for that.
func stopListening(address netip.AddrPort) error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if !listensAt(fd, address) {
			continue
		}
		held, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_DUPFD_CLOEXEC, 0) // the number may be another's by now
		if errno != 0 {
			return errno
		}
		if listensAt(int(held), address) {
			err = syscall.Shutdown(int(held), syscall.SHUT_RDWR)
		}
		return errors.Join(err, syscall.Close(int(held)))
	}
	return err
}

func listensAt(fd int, address netip.AddrPort) bool {
	if listening, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN); err != nil || listening == 0 {
		return false
	}
	name, _ := syscall.Getsockname(fd)
	switch name := name.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrFrom4(name.Addr) == address.Addr() && name.Port == int(address.Port())
	case *syscall.SockaddrInet6:
		return netip.AddrFrom16(name.Addr) == address.Addr().WithZone("") && name.Port == int(address.Port())
	}
	return false
}

// readNow reads what has arrived, without waiting.
func readNow(conn *net.TCPConn, into []byte) (n int, open bool) {
	raw, err := conn.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails only once conn is closed
			n, err = syscall.Read(int(fd), into)
			open = n > 0 || errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR)
		})
	}
	return max(n, 0), open
}

// yield lets NCCL's thread have the core, if the two share one.
func yield() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
