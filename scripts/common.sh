# shellcheck shell=bash
# What the scripts share. Source it; it sets `root` and `cache`.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${GEOSLUICE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/geosluice}
export root cache PATH=$PATH:/usr/sbin:$HOME/.cargo/bin

fail() {
  echo "$*" >&2
  exit 1
}

# The packages that Debian starts and enables as it installs them, each with the name of its service.
declare -gA service_of=(
  [krb5-admin-server]=krb5-admin-server
  [krb5-kdc]=krb5-kdc
  [mosquitto]=mosquitto
  [nginx-common]=nginx
  [pgbouncer]=pgbouncer
  [postgresql-common]=postgresql
  [prometheus]=prometheus
)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
  [[ $(dpkg-query -W -f '${Status}' "$1" 2>/dev/null) == *"ok installed" ]]
}

# Stops a system service and keeps it from starting at boot, with or without systemd.
disable_service() {
  if [[ -d /run/systemd/system ]]; then
    as_root systemctl disable --now --quiet "$1"
  else
    as_root invoke-rc.d --quiet "$1" stop || true
    as_root update-rc.d "$1" disable
  fi
}

# Installs those of the Debian packages that are missing. The scripts run servers of their own, so a system service
# that comes with a package is turned off. One that the machine had before is left as it is.
need_packages() {
  local missing=() absent_servers=() package status=0
  if ! command -v dpkg-query >/dev/null; then
    echo "Not a Debian system; these or their like must be installed: $*" >&2
    return
  fi
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  for package in "${!service_of[@]}"; do
    is_installed "$package" || absent_servers+=("$package")
  done
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 || status=$?
  for package in "${absent_servers[@]}"; do
    if is_installed "$package"; then disable_service "${service_of[$package]}" >&2; fi
  done
  return "$status"
}

need_build_tools() {
  command -v cargo >/dev/null || fail "Install Rust 1.89 or later first: https://rustup.rs"
  need_packages build-essential cmake pkg-config python3 sqlite3 libsasl2-dev libssl-dev libtiff-dev
}

# PROJ takes minutes to build, and Cargo builds it anew for each profile, target and workspace. This builds the
# workspace, and makes the folder `with_proj`, in which Cargo links that PROJ instead. It is optimized in any profile.
share_proj() {
  with_proj=$root/target/with-proj
  mkdir -p "$with_proj/.cargo"
  cargo build --manifest-path "$root/Cargo.toml" --locked --workspace --all-targets --message-format json-render-diagnostics |
    python3 "$root/scripts/shared_proj.py" "$(rustc --print host-tuple)" >"$with_proj/.cargo/config.toml"
}

need_maven() {
  command -v javac >/dev/null || need_packages default-jdk-headless
  command -v mvn >/dev/null || need_packages maven
}

is_listening() {
  (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# Prints the first of ten free ports in a row, from the given one upwards.
free_ports() {
  local base=$1 port=$1
  while ((port < base + 10)); do
    if is_listening "$port"; then base=$((base + 10)) port=$base; else port=$((port + 1)); fi
  done
  echo "$base"
}

# Whether the process in a pid file is alive and its command line holds the given text.
is_running() {
  [[ -f $1 ]] && grep -qaF -- "$2" "/proc/$(<"$1")/cmdline" 2>/dev/null
}

# Ends that process with the signal $3, and by force if it takes over 30 seconds.
end_process() {
  local tenths=0
  is_running "$1" "$2" && kill -s "$3" "$(<"$1")"
  while is_running "$1" "$2"; do
    ((++tenths == 300)) && kill -KILL "$(<"$1")"
    sleep 0.1
  done
  rm -f "$1"
}

# Prints the path of a Python that has the packages which a requirements file lists.
python_with() (
  set -e
  folder=$cache/python-$(cksum <"$1" | cut -d' ' -f1)
  mkdir -p "$folder"
  exec 9>"$folder/lock"
  flock 9
  if [[ ! -f $folder/ready ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check --requirement "$1" >&2
    touch "$folder/ready"
  fi
  echo "$folder/bin/python"
)

# Has scripts/kafka and scripts/postgres start servers for this script alone, which end with it.
use_own_services() {
  GEOSLUICE_SCRATCH=$(mktemp -d)
  chmod 755 "$GEOSLUICE_SCRATCH"
  export GEOSLUICE_SCRATCH GEOSLUICE_KAFKA_DIR=$GEOSLUICE_SCRATCH/kafka GEOSLUICE_POSTGRES_DIR=$GEOSLUICE_SCRATCH/postgres
  trap '"$root/scripts/kafka" stop; "$root/scripts/postgres" stop; rm -rf "$GEOSLUICE_SCRATCH"' EXIT
}
