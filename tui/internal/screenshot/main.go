// Command screenshot draws terminal captures, as `tmux capture-pane -e -p`
// prints them, as an SVG. Several captures make an animation, whose first frame
// is also what a viewer without animation shows.
//
//	screenshot [-light] [-size 100x30] CAPTURE[:SECONDS]... > picture.svg
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/vt"
)

func main() {
	light := flag.Bool("light", false, "draw on a light background")
	size := flag.String("size", "80x24", "the terminal's `COLUMNSxROWS`")
	flag.Parse()
	if err := run(*size, *light, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "screenshot:", err)
		os.Exit(1)
	}
}

func run(size string, light bool, captures []string) error {
	p := picture{ink: "#d5d9e4", paper: "#14161f"}
	if light {
		p.ink, p.paper = "#1f2328", "#ffffff"
	}
	if _, err := fmt.Sscanf(size, "%dx%d", &p.columns, &p.rows); err != nil {
		return fmt.Errorf("-size %q is not COLUMNSxROWS", size)
	}
	if len(captures) == 0 {
		return errors.New("name at least one capture")
	}
	for _, capture := range captures {
		path, seconds := capture, 2.0
		if at := strings.LastIndexByte(capture, ':'); at >= 0 {
			if n, err := strconv.ParseFloat(capture[at+1:], 64); err == nil {
				path, seconds = capture[:at], n
			}
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		terminal := vt.NewEmulator(p.columns, p.rows)
		if _, err := terminal.WriteString(strings.ReplaceAll(strings.TrimSuffix(string(text), "\n"), "\n", "\r\n")); err != nil {
			return err
		}
		p.frames = append(p.frames, frame{terminal, seconds})
	}
	_, err := os.Stdout.WriteString(p.svg())
	return err
}
