#include "serve/address.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/safe_path.h"
#include "base/text.h"
#include "base/units.h"

#define TOKEN_VARIABLE "MEMTRACE_TOKEN"

enum {
    BACKLOG = 64,
    SHORTEST_TOKEN = 16,
    LONGEST_TOKEN = 256,
    CONNECT_SECONDS = 2,
};

/* It goes into a URL and a header as it is. */
static bool take_token(struct address *address, const char *text, struct error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~+/=";
    static const char space[] = " \t\r\n";

    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
    text += strspn(text, space);

    size_t length = strspn(text, allowed);

    if (length < SHORTEST_TOKEN || length > LONGEST_TOKEN ||
        text[length + strspn(text + length, space)])
        return error_set(error,
                         "a token is one word of %d to %d letters and digits; make one with "
                         "`openssl rand -hex 16`",
                         SHORTEST_TOKEN, LONGEST_TOKEN);
    free(address->token);
    address->token = string_format("%.*s", (int)length, text);
    return true;
}

bool address_parse(struct address *address, const char *text, struct error *error)
{
    static const char scheme[] = "http://";
    static const char query[] = "token=";
    bool is_url = text_starts_with(text, scheme);
    AUTO_FREE char *copy = string_copy(is_url ? text + strlen(scheme) : text);
    const char *token = is_url ? strstr(text, query) : NULL;
    uint64_t port;

    if (!is_url && *text && (strchr(text, '/') || !strchr(text, ':')) &&
        !parse_count(text, UINT64_MAX, &port)) {
        address->path = string_copy(text);
        return true;
    }
    copy[strcspn(copy, "/?")] = '\0';

    char *colon = strrchr(copy, ':');

    if (!colon || !parse_count(colon + 1, UINT16_MAX, &port))
        return error_set(
            error, "'%s' is no address; give HOST:PORT, such as 127.0.0.1:9750, or a socket's path",
            text);

    bool is_bracketed = *copy == '[' && colon[-1] == ']';

    colon[-is_bracketed] = '\0';
    address->host = string_copy(*copy ? copy + is_bracketed : "127.0.0.1");
    address->port = string_copy(colon + 1);
    return !token || take_token(address, token + strlen(query), error);
}

void address_free(struct address *address)
{
    free(address->path);
    free(address->host);
    free(address->port);
    free(address->token);
}

/* A launched command does not get the variable. */
bool address_read_token(struct address *address, const char *path, struct error *error)
{
    AUTO_FREE char *variable = string_copy(getenv(TOKEN_VARIABLE));
    AUTO_FCLOSE FILE *file = path ? fopen(path, "re") : NULL;
    char text[2 * LONGEST_TOKEN] = "";

    unsetenv(TOKEN_VARIABLE);
    if (!path)
        return !variable || address->token || take_token(address, variable, error) ||
               error_prefix(error, TOKEN_VARIABLE ": ");
    if (!file || (!fread(text, 1, sizeof(text) - 1, file) && ferror(file)))
        return error_set(error, "cannot read %s: %s; check the path given to --token-file", path,
                         strerror(errno));
    return take_token(address, text, error) || error_prefix(error, "%s: ", path);
}

char *address_new_token(void)
{
    uint64_t bits[2];

    /* It cannot fail on a kernel that memtrace runs on, and a token must never be guessable. */
    if (getentropy(bits, sizeof(bits)) != 0)
        abort();
    return string_format("%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
}

char *address_describe(const struct address *address)
{
    if (address->path)
        return string_copy(address->path);
    return string_format(strchr(address->host, ':') ? "[%s]:%s" : "%s:%s", address->host,
                         address->port);
}

/* Through the folder's descriptor, the path is short and stays the one that was checked. */
static bool name_socket(struct sockaddr_un *place, int folder, const char *name)
{
    *place = (struct sockaddr_un){.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    return snprintf(place->sun_path, sizeof(place->sun_path), "/proc/self/fd/%d/%s", folder, name) <
           (int)sizeof(place->sun_path);
}

static int connect_to(const struct sockaddr *place, socklen_t size)
{
    int descriptor = socket(place->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = CONNECT_SECONDS},
               sizeof(struct timeval));
    if (connect(descriptor, place, size) == 0)
        return descriptor;

    int cause = errno;

    cleanup_descriptor(&descriptor);
    errno = cause;
    return -1;
}

static void remove_if_stale(int folder, const char *name, const struct sockaddr_un *place)
{
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISSOCK(status.st_mode))
        return;

    AUTO_CLOSE int probe = connect_to((const void *)place, sizeof(*place));

    if (probe < 0 && errno == ECONNREFUSED)
        unlinkat(folder, name, 0);
}

/* The file is given away through a descriptor, so that nothing can be put in its place. */
static void give_socket(int folder, const char *name, const struct user *owner)
{
    AUTO_CLOSE int file = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (fstat(file, &status) == 0 && S_ISSOCK(status.st_mode) && status.st_nlink == 1 &&
        fchownat(file, "", owner->uid, owner->gid, AT_EMPTY_PATH) != 0)
        errno = 0;
}

static bool bind_path(struct listener *listener, const char *path, const struct user *owner,
                      struct error *error)
{
    AUTO_FREE char *copy = string_copy(path);
    const char *name = path_basename(path);
    struct sockaddr_un place;

    listener->folder = safe_path_open_folder(AT_FDCWD, dirname(copy), owner);
    if (listener->folder < 0)
        return error_set(error, "%s", safe_path_fault(errno));
    if (!name_socket(&place, listener->folder, name))
        return error_set(error, "its name is too long; choose a shorter one");
    remove_if_stale(listener->folder, name, &place);

    /* The file takes the socket's own mode. */
    listener->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fchmod(listener->socket, S_IRUSR | S_IWUSR) != 0 ||
        bind(listener->socket, (const void *)&place, sizeof(place)) != 0)
        return error_set(error, "%s; choose another path",
                         errno == EADDRINUSE ? "something is there already" : strerror(errno));
    listener->name = string_copy(name);
    if (owner)
        give_socket(listener->folder, name, owner);
    return true;
}

static bool bind_port(struct listener *listener, struct address *address, struct error *error)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof(bound);
    struct addrinfo *places;
    char port[NI_MAXSERV];
    int failure = getaddrinfo(address->host, address->port,
                              &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);

    if (failure)
        return error_set(error, "%s; give an address of this machine", gai_strerror(failure));
    listener->socket = socket(places->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    failure = bind(listener->socket, places->ai_addr, places->ai_addrlen) == 0 ? 0 : errno;
    freeaddrinfo(places);
    if (failure)
        return error_set(error, "%s; choose another %s", strerror(failure),
                         failure == EADDRNOTAVAIL ? "host" : "port");
    if (getsockname(listener->socket, (void *)&bound, &size) == 0 &&
        getnameinfo((const void *)&bound, size, NULL, 0, port, sizeof(port), NI_NUMERICSERV) == 0) {
        free(address->port);
        address->port = string_copy(port);
    }
    return true;
}

bool listener_open(struct listener *listener, struct address *address, const struct user *owner,
                   struct error *error)
{
    AUTO_FREE char *name = address_describe(address);

    *listener = (struct listener){-1, -1, NULL};
    if ((address->path ? bind_path(listener, address->path, owner, error)
                       : bind_port(listener, address, error)) &&
        (listen(listener->socket, BACKLOG) == 0 ||
         error_set(error, "%s; choose another address", strerror(errno))))
        return true;
    listener_close(listener);
    return error_prefix(error, "cannot listen on %s: ", name);
}

void listener_close(struct listener *listener)
{
    if (listener->name)
        unlinkat(listener->folder, listener->name, 0);
    free(listener->name);
    cleanup_descriptor(&listener->socket);
    cleanup_descriptor(&listener->folder);
    *listener = (struct listener){-1, -1, NULL};
}

int address_connect(const struct address *address)
{
    struct addrinfo *places = NULL;
    int descriptor = -1;

    if (address->path) {
        AUTO_FREE char *copy = string_copy(address->path);
        AUTO_CLOSE int folder = open(dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC);
        struct sockaddr_un place;

        return folder >= 0 && name_socket(&place, folder, path_basename(address->path))
                   ? connect_to((const void *)&place, sizeof(place))
                   : -1;
    }
    if (getaddrinfo(address->host, address->port, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                    &places) != 0) {
        errno = EHOSTUNREACH;
        return -1;
    }
    for (const struct addrinfo *place = places; place && descriptor < 0; place = place->ai_next)
        descriptor = connect_to(place->ai_addr, place->ai_addrlen);
    freeaddrinfo(places);
    return descriptor;
}
