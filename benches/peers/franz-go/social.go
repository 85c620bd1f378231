package main

import (
	"encoding/json"

	"github.com/jmespath/go-jmespath"
)

// The social filter. Of equals, jq's max_by gives the last and JMESPath's the first.
var social = jmespath.MustCompile(`{
	content: content,
	entities: sentiment[?confidence > ` + "`0.3`" + `].{name: entity, sentiment: level},
	language: max_by(reverse(language), &confidence).code
}`)

// The work of Benthos's jmespath processor, without the framework around it.
func reshape(post []byte) []byte {
	var document any
	check(json.Unmarshal(post, &document))
	summary, err := social.Search(document)
	check(err)
	result, err := json.Marshal(summary)
	check(err)
	return result
}
