#!/bin/sh
# Start one node of a Ray cluster that needs a token and calls nobody. Further options go to `ray start`.
#
#   launch/node.sh head [--node-ip-address IP] [--block]
#   launch/node.sh worker HEAD_IP [--node-ip-address IP] [--block]
#
# The head makes ~/.ray/auth_token if there is no token. Workers and clients need a copy.
set -eu

role="${1:-}"
case "$role:$#" in
    head:*) shift ;;
    worker:1) role="" ;;
    worker:*) head="$2"; shift 2 ;;
    *) role="" ;;
esac
[ -n "$role" ] || { echo "Usage: $0 head [OPTIONS], or $0 worker HEAD_IP [OPTIONS]" >&2; exit 2; }

# Without the extra, Ray starts a head that takes no jobs, and does not say so.
modules="ray"
case "$role $*" in
    *"--include-dashboard"[" ="][Ff]alse*) ;;
    head*) modules="ray aiohttp aiohttp_cors grpc opencensus prometheus_client" ;;
esac
# shellcheck disable=SC2086
python -c 'import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))' $modules 2>/dev/null || {
    echo "The \`python\` on the path lacks Ray or its dashboard. Activate an environment with: pip install '.[cluster]'" >&2
    exit 2
}

token="${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}"
if [ -z "${RAY_AUTH_TOKEN:-}" ] && [ ! -s "$token" ]; then
    [ "$role" = head ] || { echo "There is no token. Copy the head's to $token." >&2; exit 2; }
    (umask 077 && mkdir -p "$(dirname "$token")" && python -c 'import secrets; print(secrets.token_hex(32))' >"$token")
fi

export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL="" RAY_ENABLE_UV_RUN_RUNTIME_ENV=0
port="${RAY_PORT:-6379}"
[ "$role" = head ] || exec ray start --address "$head:$port" "$@"

# Without this file, Ray asks the cloud metadata addresses where it is.
[ -e "$HOME/ray_bootstrap_config.yaml" ] || echo "{}" >"$HOME/ray_bootstrap_config.yaml"
# The dashboard, which takes jobs, is reached through a tunnel: tokens travel unencrypted.
exec ray start --head --port "$port" --dashboard-host 127.0.0.1 --include-dashboard true --disable-usage-stats "$@"
