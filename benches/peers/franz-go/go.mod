module peer-franz-go

go 1.26.0

require (
	github.com/goccy/go-json v0.10.6
	github.com/twmb/franz-go v1.22.4
)

require (
	github.com/klauspost/compress v1.20.5 // indirect
	github.com/pierrec/lz4/v4 v4.1.34 // indirect
	github.com/twmb/franz-go/pkg/kmsg v1.15.2 // indirect
)
