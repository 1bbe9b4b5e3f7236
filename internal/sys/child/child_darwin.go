package child

import "syscall"

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Without /proc, only the process group can be followed.

func survivors(int, string) []int { return nil }

func untraceable(int, string) []int { return nil }
