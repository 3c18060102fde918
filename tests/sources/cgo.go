// Goroutines that call malloc while the runtime moves their stacks and preempts them.
package main

// #include <stdlib.h>
// void *volatile kept;
// __attribute__((noinline)) void leaks(void) { kept = malloc(40); }
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync"
)

var hoard []byte

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	} else {
		C.leaks()
	}
	runtime.Gosched()
}

//go:noinline
func hoards() {
	hoard = make([]byte, 32<<20)
	for i := range hoard {
		hoard[i] = 1
	}
}

func main() {
	var all sync.WaitGroup

	fmt.Println("ready")
	bufio.NewReader(os.Stdin).ReadString('\n')
	for i := 0; i < 100; i++ {
		all.Add(1)
		go func(depth int) { descend(depth); all.Done() }(20 * i)
	}
	all.Wait()
	hoards()
	runtime.GC()
	fmt.Println("done")
}
