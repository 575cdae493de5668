// Checks a ledger's checkpoints and proofs with Go's own sumdb packages. It reads JSON on standard input.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func hashes(lines []string) (found []tlog.Hash) {
	for _, line := range lines {
		found = append(found, must(tlog.ParseHash(line)))
	}
	return found
}

func main() {
	var input struct {
		Key        string
		Inclusions []struct{ Entry, Proof string }
		Growths    []struct {
			Old, New string
			Hashes   []string
		}
	}
	check(json.NewDecoder(os.Stdin).Decode(&input))
	keys := note.VerifierList(must(note.NewVerifier(input.Key)))
	open := func(checkpoint string) (int64, tlog.Hash) {
		lines := strings.Split(must(note.Open([]byte(checkpoint), keys)).Text, "\n")
		return must(strconv.ParseInt(lines[1], 10, 64)), must(tlog.ParseHash(lines[2]))
	}
	for _, inclusion := range input.Inclusions {
		proof, checkpoint, _ := strings.Cut(inclusion.Proof, "\n\n")
		lines := strings.Split(proof, "\n")
		index := must(strconv.ParseInt(strings.TrimPrefix(lines[1], "index "), 10, 64))
		size, root := open(checkpoint)
		check(tlog.CheckRecord(hashes(lines[2:]), size, root, index, tlog.RecordHash([]byte(inclusion.Entry))))
	}
	for _, growth := range input.Growths {
		oldSize, oldRoot := open(growth.Old)
		size, root := open(growth.New)
		check(tlog.CheckTree(hashes(growth.Hashes), size, root, oldSize, oldRoot))
	}
	fmt.Println(len(input.Inclusions), len(input.Growths))
}
