package main

import (
	"bufio"
	"encoding/binary"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Prints the input topic for the harness to check, which takes a quarter of kcat's time.
//
// A record is six little-endian 64-bit numbers (partition, timestamp, codec, producer id, and the
// lengths of key and value), and then the key and the value.
func dump(task task) {
	client := connect(task, []kgo.Opt{kgo.ConsumeTopics(task.input)})
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	var entry []byte
	for count := 0; count < task.records; {
		receive(client).EachRecord(func(record *kgo.Record) {
			entry = entry[:0]
			for _, number := range [...]int64{
				int64(record.Partition),
				record.Timestamp.UnixMilli(),
				int64(record.Attrs.CompressionType()),
				record.ProducerID,
				int64(len(record.Key)),
				int64(len(record.Value)),
			} {
				entry = binary.LittleEndian.AppendUint64(entry, uint64(number))
			}
			entry = append(append(entry, record.Key...), record.Value...)
			_, err := out.Write(entry)
			check(err)
			count++
		})
	}
	check(out.Flush())
}
