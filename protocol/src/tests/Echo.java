import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.message.ApiMessageType;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.protocol.MessageUtil;

/** Answers each line of its input with what Kafka's own classes make of it. */
final class Echo {
    private Echo() {}

    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String line; (line = input.readLine()) != null; ) {
            output.println(answer(line.split(" ", -1)));
        }
    }

    private static String answer(String[] words) {
        short number = Short.parseShort(words[1]);
        if (words[0].equals("error")) {
            Errors error = Errors.forCode(number);
            return error.code() != number
                    ? "UNKNOWN_ERROR_CODE false"
                    : error.name() + " " + (error.exception() instanceof RetriableException);
        }
        var api = ApiMessageType.fromApiKey(number);
        if (words[0].equals("api")) {
            return api.name + " " + api.lowestSupportedVersion() + "..=" + api.highestSupportedVersion(false);
        }
        var message = words[0].equals("request") ? api.newRequest() : api.newResponse();
        short version = Short.parseShort(words[2]);
        message.read(new ByteBufferAccessor(ByteBuffer.wrap(HexFormat.of().parseHex(words[3]))), version);
        String printed = message.toString();
        ByteBuffer written = MessageUtil.toByteBufferAccessor(message, version).buffer();
        return HexFormat.of().formatHex(written.array(), written.position(), written.limit()) + " " + printed;
    }
}
