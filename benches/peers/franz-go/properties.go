package main

import (
	"crypto/tls"
	"crypto/x509"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The option that a PROPERTY=VALUE argument stands for.
func option(property string) kgo.Opt {
	switch name, value, _ := strings.Cut(property, "="); name {
	case "ssl.ca.location":
		pem, err := os.ReadFile(value)
		check(err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(pem)
		return kgo.DialTLSConfig(&tls.Config{RootCAs: roots})
	case "max.partition.fetch.bytes":
		size, err := strconv.ParseInt(value, 10, 32)
		check(err)
		return kgo.FetchMaxPartitionBytes(int32(size))
	}
	log.Fatal("franz-go takes no properties but ssl.ca.location and max.partition.fetch.bytes")
	return nil
}
