/* seekdb does not start unless an interface other than loopback has a hardware address, from which
   it makes UUIDs. Preloaded, this lets loopback pass for one, so that no other need exist. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <net/if.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

int ioctl(int descriptor, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    struct ifreq *answer = va_arg(rest, struct ifreq *);
    va_end(rest);
    int (*real)(int, unsigned long, void *) = dlsym(RTLD_NEXT, "ioctl");
    int status = real(descriptor, request, answer);
    if (status == 0 && request == SIOCGIFFLAGS) answer->ifr_flags &= ~IFF_LOOPBACK;
    if (status == 0 && request == SIOCGIFHWADDR) memcpy(answer->ifr_hwaddr.sa_data, "\2\0\0\0\0\1", 6);
    return status;
}
