// The benchmark's jobs, as fast as franz-go allows.
//
// Arguments: JOB BROKERS INPUT OUTPUT GROUP CODEC RECORDS [PROPERTY=VALUE...].
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	patience       = 60 * time.Second
	commitInterval = 5 * time.Second
)

type task struct {
	brokers, input, output, group, codec string
	records                              int
	properties                           []string
}

func main() {
	jobs := map[string]func(task){
		"pipeline": func(task task) { pipeline(task, reshapePost) },
		"events":   func(task task) { pipeline(task, reshapeEvent) },
		"produce":  produce,
		"consume":  consume,
		"dump":     dump,
	}
	if len(os.Args) < 8 || jobs[os.Args[1]] == nil {
		log.Fatal("usage: JOB BROKERS INPUT OUTPUT GROUP CODEC RECORDS [PROPERTY=VALUE...]")
	}
	records, err := strconv.Atoi(os.Args[7])
	check(err)
	debug.SetGCPercent(400)
	jobs[os.Args[1]](task{os.Args[2], os.Args[3], os.Args[4], os.Args[5], os.Args[6], records, os.Args[8:]})
}

// The partitions of a poll are reshaped side by side, which uses every core and keeps their order.
func pipeline(task task, reshape func([]byte) []byte) {
	client := connect(task, append(producing(task), consuming(task)...))
	lastCommit := time.Now()
	for count := 0; count < task.records; {
		var partitions sync.WaitGroup
		receive(client).EachPartition(func(partition kgo.FetchTopicPartition) {
			count += len(partition.Records)
			partitions.Go(func() {
				for _, input := range partition.Records {
					result := kgo.Record{Key: input.Key, Value: reshape(input.Value), Headers: input.Headers, Timestamp: input.Timestamp}
					client.Produce(context.Background(), &result, acknowledged)
				}
			})
		})
		partitions.Wait()
		if count >= task.records || time.Since(lastCommit) > commitInterval {
			check(client.Flush(context.Background()))
			check(client.CommitUncommittedOffsets(context.Background()))
			lastCommit = time.Now()
		}
	}
}

func produce(task task) {
	text, err := os.ReadFile(task.input)
	check(err)
	values := bytes.Split(bytes.TrimSuffix(text, []byte("\n")), []byte("\n"))
	client := connect(task, producing(task))
	for number := range task.records {
		client.Produce(context.Background(), kgo.SliceRecord(values[number%len(values)]), acknowledged)
	}
	check(client.Flush(context.Background()))
}

func consume(task task) {
	client := connect(task, consuming(task))
	records, size := 0, 0
	for records < task.records {
		receive(client).EachRecord(func(record *kgo.Record) {
			records++
			size += len(record.Value)
		})
	}
	check(client.CommitUncommittedOffsets(context.Background()))
	fmt.Printf("{\"records\":%d,\"bytes\":%d}\n", records, size)
}

func connect(task task, options []kgo.Opt) *kgo.Client {
	for _, property := range task.properties {
		options = append(options, option(property))
	}
	seeds := kgo.SeedBrokers(strings.Split(task.brokers, ",")...)
	client, err := kgo.NewClient(append(options, seeds, kgo.DisableClientMetrics())...)
	check(err)
	return client
}

// Idempotence and murmur2 are the defaults.
func producing(task task) []kgo.Opt {
	codecs := map[string]kgo.CompressionCodec{
		"none":   kgo.NoCompression(),
		"lz4":    kgo.Lz4Compression(),
		"snappy": kgo.SnappyCompression(),
	}
	return []kgo.Opt{
		kgo.DefaultProduceTopic(task.output),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(codecs[task.codec]),
		kgo.ProducerLinger(5 * time.Millisecond),
		kgo.ProducerBatchMaxBytes(1_000_000),
		kgo.MaxBufferedRecords(100_000),
	}
}

// Checking CRCs and starting at the beginning are the defaults.
func consuming(task task) []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumeTopics(task.input),
		kgo.ConsumerGroup(task.group),
		kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(100 * time.Millisecond),
	}
}

func receive(client *kgo.Client) kgo.Fetches {
	deadline, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	fetches := client.PollFetches(deadline)
	check(fetches.Err())
	return fetches
}

// Ends the process on a failed delivery, before its offset can be committed.
func acknowledged(_ *kgo.Record, err error) {
	check(err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
