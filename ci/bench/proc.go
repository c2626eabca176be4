package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit in which /proc counts CPU time.
const clockTick = 10 * time.Millisecond

var (
	peakResidentKiB = regexp.MustCompile(`VmHWM:\s*(\d+)`)
	modelName       = regexp.MustCompile(`model name\s*: (.*)`)
)

func processorName() string {
	match := modelName.FindSubmatch(must(os.ReadFile("/proc/cpuinfo")))
	if match == nil {
		// Linux gives no name on ARM.
		return runtime.GOARCH
	}
	return string(match[1])
}

// cpuTime returns the process's user and system time so far.
func (t target) cpuTime() time.Duration {
	return parseCPUTime(t.readProcFile("stat"))
}

// peakMemoryMiB returns the most that the process has had resident, its own code included.
func (t target) peakMemoryMiB() int {
	return parsePeakMemoryMiB(t.readProcFile("status"))
}

func (t target) readProcFile(name string) string {
	path := fmt.Sprintf("/proc/%d/%s", t.PID(), name)
	return string(must(os.ReadFile(path)))
}

// parseCPUTime reads utime and stime from the text of /proc/PID/stat.
func parseCPUTime(stat string) time.Duration {
	// The program's name is in parentheses and may hold spaces, so fields are counted from its end.
	_, afterName, _ := strings.Cut(stat, ") ")
	fields := strings.Fields(afterName)
	userTicks := must(strconv.Atoi(fields[11]))
	systemTicks := must(strconv.Atoi(fields[12]))
	return time.Duration(userTicks+systemTicks) * clockTick
}

// parsePeakMemoryMiB reads VmHWM from the text of /proc/PID/status, and rounds it up.
func parsePeakMemoryMiB(status string) int {
	match := peakResidentKiB.FindStringSubmatch(status)
	kib := must(strconv.Atoi(match[1]))
	return (kib + 1023) / 1024
}
