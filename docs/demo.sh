#!/usr/bin/env bash
# Makes docs/demo.svg again: builds undlq, works `undlq demo` by keys in tmux,
# and draws the captured screens as one animated SVG. Needs Go and tmux 3.2 or later.
set -euo pipefail
cd "$(dirname "$0")/.."

columns=120 rows=30
work=$(mktemp -d)
terminal() { tmux -u -S "$work/socket" -f /dev/null "$@"; }
trap 'terminal kill-server 2>/dev/null || true; rm -rf "$work"' EXIT

go build -o "$work/undlq" .
go build -o "$work/screenshot" ./tui/internal/screenshot

# The window's background is what tmux answers when the program asks for it.
terminal set -g status off \; set -g window-style 'bg=#14161f' \; new-session -d -x $columns -y $rows \
	"env -u NO_COLOR -u TMUX TERM=xterm-256color COLORTERM=truecolor '$work/undlq' demo"

# await TEXT waits until the screen has it.
await() {
	for _ in $(seq 600); do
		[[ $(terminal capture-pane -p) == *"$1"* ]] && return
		sleep 0.1
	done
	terminal capture-pane -p >&2
	echo "demo.sh: the screen never showed: $1" >&2
	exit 1
}

# frame SECONDS keeps the screen as the next frame.
frames=()
frame() {
	sleep 0.3
	terminal capture-pane -e -p -N >"$work/${#frames[@]}"
	frames+=("$work/${#frames[@]}:$1")
}

# step TEXT SECONDS KEY... presses keys, waits for the text, and keeps a frame.
step() {
	terminal send-keys "${@:3}"
	await "$1"
	frame "$2"
}

await 'shows the evidence' && frame 3
step 'Mark each cause' 2 Enter
step 'f repairs these' 4 '*'
step 'A guess' 1.5 f
step 'changes 20 of 20' 3 Tab
step 'All are marked' 1.5 Enter
step 'sets a dedupe key' 1.5 p
step 'archive duplicates' 3 Tab Enter Enter
step 'enter: orders-dlq' 1 orders-dlq
step 'waiting for evidence' 2 Enter
await 'Running'
for _ in 1 2 3 4; do frame 0.6 && sleep 0.6; done
await 'Done:' && frame 2.5
step 'Dead-letter report' 4 Enter

# The loop starts on the causes, as that frame stands alone where nothing is animated.
"$work/screenshot" -size ${columns}x$rows "${frames[@]:2}" "${frames[@]:0:2}" >docs/demo.svg
