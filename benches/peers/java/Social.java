import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonPropertyOrder;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;

/** The social filter as hand-written records, bound by Jackson. */
final class Social {
    @JsonPropertyOrder({"text", "created_at"})
    record Content(String text, @JsonProperty("created_at") long createdAt) {}

    record Language(double confidence, String code) {}

    record Sentiment(String entity, String level, double confidence) {}

    record Post(Content content, List<Language> language, List<Sentiment> sentiment) {}

    record Entity(String name, String sentiment) {}

    record Summary(Content content, List<Entity> entities, String language) {}

    private static final JsonMapper MAPPER = JsonMapper.builder()
            .enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER)
            // Writes an emoji as jq does, and not as two escapes.
            .enable(JsonWriteFeature.COMBINE_UNICODE_SURROGATES_IN_UTF8)
            .build();
    private static final ObjectReader READER = MAPPER.readerFor(Post.class);
    private static final ObjectWriter WRITER = MAPPER.writerFor(Summary.class);

    private Social() {}

    static byte[] reshape(byte[] json) {
        try {
            return WRITER.writeValueAsBytes(summarize(READER.readValue(json)));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static Summary summarize(Post post) {
        List<Entity> entities = new ArrayList<>();
        for (Sentiment sentiment : post.sentiment()) {
            if (sentiment.confidence() > 0.3) {
                entities.add(new Entity(sentiment.entity(), sentiment.level()));
            }
        }
        Language likeliest = null;
        for (Language language : post.language()) {
            if (likeliest == null || language.confidence() >= likeliest.confidence()) {
                likeliest = language;
            }
        }
        return new Summary(post.content(), entities, likeliest == null ? null : likeliest.code());
    }
}
