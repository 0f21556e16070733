/* Stands in for the headers of POSIX, with the types that 64-bit Linux has alike on amd64 and arm64. Those that differ between
   the two have no definition, so only a pointer to one can be passed. */
#ifndef __cudagen_posix
#define __cudagen_posix
#include <standard/c.h>
typedef long off_t, loff_t, off64_t, suseconds_t, blkcnt_t;
typedef unsigned long dev_t, ino_t, pthread_t, nfds_t;
typedef int pid_t, key_t, clockid_t;
typedef unsigned int uid_t, gid_t, id_t, mode_t, useconds_t, socklen_t, in_addr_t, pthread_key_t, wint_t;
typedef unsigned short sa_family_t, in_port_t;
typedef struct pthread_mutex pthread_mutex_t;
typedef struct pthread_attr pthread_attr_t;
struct stat;
struct timeval { time_t tv_sec; suseconds_t tv_usec; };
struct iovec { void *iov_base; size_t iov_len; };
struct pollfd { int fd; short events, revents; };
struct sockaddr { sa_family_t sa_family; char sa_data[14]; };
struct sockaddr_storage { sa_family_t ss_family; char __ss_padding[118]; unsigned long __ss_align; };
struct sockaddr_un { sa_family_t sun_family; char sun_path[108]; };
struct in_addr { in_addr_t s_addr; };
struct in6_addr { _Alignas(4) uint8_t s6_addr[16]; };
struct sockaddr_in { sa_family_t sin_family; in_port_t sin_port; struct in_addr sin_addr; unsigned char sin_zero[8]; };
struct sockaddr_in6 { sa_family_t sin6_family; in_port_t sin6_port; uint32_t sin6_flowinfo; struct in6_addr sin6_addr; uint32_t sin6_scope_id; };
#endif
