# shellcheck shell=bash
# Private Docker engines, each with its own storage and socket. None touches the machine's network.

engine_data() { echo "/var/lib/cordon-testbed/$1"; }
engine_run() { echo "/run/cordon-testbed/$1"; }
engine_host() { echo "unix://$(engine_run "$1")/docker.sock"; }

engine_answers() { DOCKER_HOST=$(engine_host "$1") docker version &>/dev/null; }

# engine_pid NAME prints the daemon's process id. A pid file that outlived it does not count.
engine_pid() {
	local run pid
	run=$(engine_run "$1")
	pid=$(cat "$run/dockerd.pid" 2>/dev/null) && grep -qsF "$run/daemon.json" "/proc/$pid/cmdline" && echo "$pid"
}

engine_gone() { ! engine_pid "$1" >/dev/null; }

# engine_start NAME [JSON [FLAG...]] starts the dockerd on PATH. JSON is more members for daemon.json.
engine_start() {
	local name=$1 extra=${2:+$2,} data run
	data=$(engine_data "$name") run=$(engine_run "$name")
	if engine_gone "$name"; then
		say "starting a private Docker engine in $data"
		as_root mkdir -p "$data" "$run"
		as_root rm -f "$run/dockerd.pid" "$run/exec/containerd/containerd.pid"
		as_root tee "$run/daemon.json" >/dev/null <<-JSON
			{
			  $extra
			  "data-root": "$data/storage", "exec-root": "$run/exec", "pidfile": "$run/dockerd.pid",
			  "group": "$(id -gn)", "containerd-namespace": "cordon-$name",
			  "bridge": "none", "iptables": false, "ip6tables": false, "ip-forward": false, "ip-masq": false
			}
		JSON
		# shellcheck disable=SC2016 # The inner shell opens the log, because it runs as root.
		as_root env PATH="$PATH" setsid --fork sh -c 'exec dockerd "$@" >"$0" 2>&1' "$data/dockerd.log" \
			--config-file "$run/daemon.json" --host "$(engine_host "$name")" "${@:3}" </dev/null &>/dev/null
	fi
	wait_for 60 engine_answers "$name" || die "the engine did not start: see $data/dockerd.log"
}

# engine_stop NAME stops the daemon and its containers. Its images and volumes stay.
engine_stop() {
	local pid
	pid=$(engine_pid "$1") || return 0
	say "stopping the private Docker engine in $(engine_data "$1")"
	as_root kill "$pid"
	wait_for 60 engine_gone "$1" || die "the engine, process $pid, did not stop"
}
