import java.util.Arrays;

/**
 * The state of one auction in q4, as numbers: its category, start, end and highest price, and then the time and
 * price of each bid that came before the auction itself. What is not yet known is -1.
 */
final class Bidding {
    private static final int CATEGORY = 0;
    private static final int START = 1;
    private static final int END = 2;
    private static final int HIGHEST = 3;
    private static final int BIDS = 4;
    private static final int BID_LENGTH = 2;

    private Bidding() {}

    static long[] empty() {
        return new long[] {-1, -1, -1, -1};
    }

    static long[] of(Rows.Auction auction) {
        return new long[] {auction.category(), auction.dateTime(), auction.expires()};
    }

    static long[] of(Rows.Bid bid) {
        return new long[] {bid.dateTime(), bid.price()};
    }

    static long[] add(long[] state, long[] event) {
        boolean isBid = event.length == BID_LENGTH;
        long[] next = Arrays.copyOf(state, state.length + (isBid ? BID_LENGTH : 0));
        System.arraycopy(event, 0, next, isBid ? state.length : CATEGORY, event.length);
        if (next[CATEGORY] < 0) {
            return next;
        }
        for (int bid = BIDS; bid < next.length; bid += BID_LENGTH) {
            if (next[START] <= next[bid] && next[bid] <= next[END]) {
                next[HIGHEST] = Math.max(next[HIGHEST], next[bid + 1]);
            }
        }
        return Arrays.copyOf(next, BIDS);
    }

    static long category(long[] state) {
        return state[CATEGORY];
    }

    static long highest(long[] state) {
        return state[HIGHEST];
    }
}
