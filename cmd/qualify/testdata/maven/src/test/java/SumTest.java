public class SumTest {
  @org.junit.Test
  public void adds() {
    org.junit.Assert.assertEquals(4, 2 + 2);
  }
}
