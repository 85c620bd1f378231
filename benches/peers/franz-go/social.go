package main

import "github.com/goccy/go-json"

type post struct {
	// Copied as it is, which is quicker than unescaping and escaping its text.
	Content  json.RawMessage `json:"content"`
	Language []struct {
		Confidence float64 `json:"confidence"`
		Code       string  `json:"code"`
	} `json:"language"`
	Sentiment []struct {
		Entity     string  `json:"entity"`
		Level      string  `json:"level"`
		Confidence float64 `json:"confidence"`
	} `json:"sentiment"`
}

type entity struct {
	Name      string `json:"name"`
	Sentiment string `json:"sentiment"`
}

type postSummary struct {
	Content  json.RawMessage `json:"content"`
	Entities []entity        `json:"entities"`
	Language *string         `json:"language"`
}

// The social filter.
func reshapePost(value []byte) []byte {
	var input post
	check(json.Unmarshal(value, &input))
	summary := postSummary{Content: input.Content, Entities: make([]entity, 0, len(input.Sentiment))}
	for _, sentiment := range input.Sentiment {
		if sentiment.Confidence > 0.3 {
			summary.Entities = append(summary.Entities, entity{sentiment.Entity, sentiment.Level})
		}
	}
	var highest float64
	for index := range input.Language {
		// Of equals, jq's max_by gives the last.
		if language := &input.Language[index]; index == 0 || language.Confidence >= highest {
			highest, summary.Language = language.Confidence, &language.Code
		}
	}
	result, err := json.Marshal(&summary)
	check(err)
	return result
}
